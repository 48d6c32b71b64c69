#include "health/timeline/follow.h"

#include <fmt/core.h>

#include "health/timeline/step.h"

namespace ibmedic {
namespace {

void add_holders(Event& event, const Look& look) {
  const bool is_of_whole_node = event.subject == node_subject || event.subject == driver_subject;
  for (const auto& [identity, card] : look.cards) {
    if (is_of_whole_node || identity == event.card) event.add_workloads(card.workloads);
  }
}

void follow_boot(LookStep& step) {
  Look& look = step.look;
  const SystemFacts& system = step.snapshot.system;
  if (!step.is_rebooted) return;
  const std::string kernel =
      system.kernel && !look.kernel.empty() && *system.kernel != look.kernel
          ? fmt::format(", from kernel {} to {}", look.kernel, *system.kernel)
          : "";
  look.boot = std::min(look.boot + 1, 1 << 30);
  look.boot_id.clear();
  look.kernel_lines.clear();
  look.kernel_log_seen = {};
  const Duration uptime = system.uptime.value_or(step.now.steady);
  for (auto& [identity, card] : look.cards) {
    card.registration = 0;
    card.workloads.clear();
    for (auto& [number, port] : card.ports) {
      restart_port(port, step.now.steady - uptime + step.sighting.boot_grace);
      port.error_streak = 0;
      port.fell_at = {};
    }
  }

  Event& event = step.add(EventKind::reboot, node_subject, "The node rebooted" + kernel + ".");
  const WallTime last_seen(step.before.seen_by_wall.steady);
  // The boot cannot lie before the last look, so then one of the clocks was wrong.
  if (step.now.wall - uptime >= last_seen) event.time -= uptime;
  event.after = std::min(last_seen, event.time);
  event.steady = -1ms;
  add_holders(event, step.before);
}

// Only one driver after another is a change. While none is loaded, a finding says so.
void follow_driver(LookStep& step) {
  const Reading<DriverBuild>& loaded = step.snapshot.driver.or_empty().loaded;
  if (!loaded || loaded->version.failed() || loaded->source_checksum.failed()) return;
  Look& look = step.look;
  const std::string driver = to_text(*loaded);
  const std::string& checksum = loaded->source_checksum.or_empty();
  if (!look.driver.empty() && look.driver != driver) {
    step.add_since(look.driver_seen, EventKind::driver_changed, driver_subject,
                   fmt::format("The loaded driver changed from {} to {}.", look.driver, driver));
  } else if (!look.driver_checksum.empty() && !checksum.empty() &&
             look.driver_checksum != checksum) {
    step.add_since(look.driver_seen, EventKind::driver_changed, driver_subject,
                   fmt::format("Another build of the {} driver is loaded: srcversion {}, was {}.",
                               driver, checksum, look.driver_checksum));
  }
  look.driver = driver;
  look.driver_checksum = checksum;
  look.driver_seen = {step.now.steady};
}

// A fact that has not been seen in this boot was last seen before it.
void carry_times_over(LookStep& step) {
  const Look& before = step.before;
  const Duration last_look =
      std::min(step.now.steady - (step.now.wall - WallTime(before.seen_by_wall.steady)), 0ms);
  const Duration shift = last_look - before.seen.steady;
  step.look.driver_seen.steady += shift;
  for (auto& [identity, card] : step.look.cards) {
    card.firmware_seen.steady += shift;
    for (auto& [number, port] : card.ports) {
      for (LastSeen* seen : {&port.link_seen, &port.rate_seen, &port.peer_seen, &port.cable_seen})
        seen->steady += shift;
    }
  }
}

// All that a step asks of the last look. Its ports would be most of the work of a whole copy.
Look outline_of(const Look& look) {
  Look outline{.has_looked = look.has_looked, .seen = look.seen, .seen_by_wall = look.seen_by_wall};
  for (const auto& [identity, card] : look.cards) {
    outline.cards.emplace_hint(
        outline.cards.end(), identity,
        CardLook{.name = card.name, .is_gone = card.is_gone, .workloads = card.workloads});
  }
  return outline;
}

}  // namespace

std::string card_of_subject(const Look& look, const std::string& subject) {
  const std::string_view device = std::string_view(subject).substr(0, subject.rfind(':'));
  std::string found;
  for (const auto& [identity, card] : look.cards) {
    if (identity != subject && card.name != subject && card.name != device) continue;
    // A card that is gone may have left its name to another.
    if (found.empty() || !card.is_gone) found = identity;
  }
  return found;
}

Event event_now(const Look& look, const Snapshot& snapshot, EventKind kind,
                const std::string& subject, const std::string& message) {
  Event event{.kind = kind,
              .time = snapshot.taken_at.wall,
              .subject = printable(subject, Event::message_limit),
              .message = printable(message, Event::message_limit),
              .card = printable(card_of_subject(look, subject)),
              .boot = look.boot,
              .steady = snapshot.taken_at.steady};
  add_holders(event, look);
  return event;
}

Event& LookStep::add(EventKind kind, const std::string& subject, const std::string& message) {
  Event& event = events.emplace_back(event_now(look, snapshot, kind, subject, message));
  if (event.card.empty()) event.card = printable(card_of_subject(before, subject));
  // A job has often died of the event by the time of the next look.
  if (!is_rebooted) add_holders(event, before);
  return event;
}

Event& LookStep::add_since(const LastSeen& seen, EventKind kind, const std::string& subject,
                           const std::string& message) {
  Event& event = add(kind, subject, message);
  event.after = wall_at(std::min(seen.steady, now.steady));
  return event;
}

void LookStep::set_time(Event& event, Duration steady) const {
  event.time = wall_at(steady);
  event.steady = steady;
  event.after.reset();
}

Events follow_node(Look& look, const Sighting& sighting) {
  const Look before = outline_of(look);
  const SystemFacts& system = sighting.snapshot.system;
  LookStep step{before, look, sighting};
  step.is_rebooted = before.has_looked && !look.is_in_boot_of(sighting.snapshot);
  if (step.is_rebooted) carry_times_over(step);
  follow_boot(step);
  follow_cards(step);
  if (!sighting.is_beside_server) follow_driver(step);
  follow_findings(step);
  look.has_looked = true;
  if (system.boot_id) look.boot_id = *system.boot_id;
  if (system.kernel) look.kernel = *system.kernel;
  look.seen = {step.now.steady};
  look.seen_by_wall = {step.now.wall.time_since_epoch()};
  std::stable_sort(step.events.begin(), step.events.end(), std::mem_fn(&Event::is_before));
  return std::move(step.events);
}

}  // namespace ibmedic
