#include "health/timeline/look.h"

#include "base/stored.h"

namespace ibmedic {
namespace {

// No look is stored this much later than one that began after it, so a steady clock that is further
// behind has started again.
constexpr Duration longest_delay_of_a_look = 2min;

void move_forward(LastSeen& seen, Duration steady) { seen.steady = std::max(seen.steady, steady); }

// Returns when the history last saw the port just as the look has it.
std::optional<Duration> confirmed_at(const History& history, const std::string& identity,
                                     const CardLook& card, const PortLook& port) {
  const auto found = history.ports.find(identity);
  if (found == history.ports.end()) return std::nullopt;
  const PortRecord& record = found->second;
  const CounterTrack* downs = record.track(downs_by_counter);
  if (downs == nullptr || !port.link_downed || downs->last != port.link_downed ||
      record.up != port.is_up || record.registration != card.registration)
    return std::nullopt;
  return downs->last_at;
}

}  // namespace

bool Look::is_in_boot_of(const Snapshot& snapshot) const {
  const std::string& id = snapshot.system.boot_id.or_empty();
  if (!id.empty() && !boot_id.empty() && id != boot_id) return false;
  return seen.steady - snapshot.taken_at.steady <= longest_delay_of_a_look ||
         (!id.empty() && id == boot_id);
}

bool Look::is_newer_than(const Snapshot& snapshot) const {
  const Duration lead = read_until.steady - snapshot.taken_at.steady;
  return is_in_boot_of(snapshot) && lead > 0ms && lead <= longest_delay_of_a_look;
}

void Look::catch_up_with(const History& history) {
  if (!has_looked || history.boot_id != boot_id || history.seen_at <= seen.steady) return;
  seen_by_wall.steady += history.seen_at - seen.steady;
  seen.steady = history.seen_at;
  for (auto& [identity, card] : cards) {
    for (auto& [number, port] : card.ports) {
      const auto time = confirmed_at(history, identity + "/" + number, card, port);
      if (!time) continue;
      // Neither the driver nor the firmware can change under a device that stays registered, and
      // neither the rate nor the far end of a link that stays up.
      for (LastSeen* each : {&port.link_seen, &card.firmware_seen, &driver_seen})
        move_forward(*each, *time);
      if (port.is_up != true) continue;
      if (port.rate_seen.steady >= port.fell_at) move_forward(port.rate_seen, *time);
      if (port.peer_seen.steady >= port.fell_at) move_forward(port.peer_seen, *time);
      if (port.cable_seen.steady >= port.fell_at) move_forward(port.cable_seen, *time);
      if (!port.has_untold_errors) move_forward(port.errors_seen, *time);
    }
  }
}

void describe(Fields& fields, PortLook& port) {
  fields("is_up", port.is_up);
  fields("link_downed", port.link_downed);
  fields("counter_source", port.counter_source);
  fields("uncounted_falls", port.uncounted_falls);
  fields("carrier_changes", port.carrier_changes);
  fields("due_back_at", port.due_back_at);
  fields("fell_at", port.fell_at);
  fields("link_seen", port.link_seen.steady);
  fields("rate", port.rate);
  fields("rate_seen", port.rate_seen.steady);
  fields("peer_id", port.peer_id);
  fields("peer", port.peer);
  fields("peer_seen", port.peer_seen.steady);
  fields("serial_numbers", port.serial_numbers);
  fields("cable_seen", port.cable_seen.steady);
  fields("transport_errors", port.transport_errors);
  fields("errors_seen", port.errors_seen.steady);
  fields("error_streak", port.error_streak);
  fields("errors_told_at", port.errors_told_at);
  fields("has_untold_errors", port.has_untold_errors);
}

void describe(Fields& fields, CardLook& card) {
  fields("name", card.name);
  fields("node_guid", card.node_guid);
  fields("registration", card.registration);
  fields("is_gone", card.is_gone);
  fields("firmware", card.firmware);
  fields("firmware_seen", card.firmware_seen.steady);
  fields("workloads", card.workloads);
  fields("ports", card.ports);
}

void describe(Fields& fields, KernelLook& lines) {
  fields("stamp", lines.stamp);
  fields("count", lines.count);
}

void describe(Fields& fields, Look& look) {
  fields("has_looked", look.has_looked);
  fields.required("boot", look.boot);
  fields("boot_id", look.boot_id);
  fields("kernel", look.kernel);
  fields("seen", look.seen.steady);
  fields("seen_by_wall", look.seen_by_wall.steady);
  fields("read_until", look.read_until.steady);
  fields("cards", look.cards);
  fields("driver", look.driver);
  fields("driver_checksum", look.driver_checksum);
  fields("driver_seen", look.driver_seen.steady);
  fields("kernel_lines", look.kernel_lines);
  fields("kernel_log_seen", look.kernel_log_seen.steady);
  fields("findings", look.findings);
  fields("last_repair", look.last_repair);
}

}  // namespace ibmedic
