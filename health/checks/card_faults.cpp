// What a card says about itself: in the kernel's log, and by its sensors.
#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"
#include "health/checks/advice.h"
#include "health/port_accounting.h"

namespace ibmedic {
namespace {

// Returns the card's events, oldest first, without those that `ack` has accepted.
std::vector<const KernelEvent*> events_of(const Node& node, const PciFunction& card) {
  const auto record = node.history.cards.find(card.address);
  const auto accepted =
      record == node.history.cards.end() ? std::nullopt : record->second.log_accepted_until;
  std::vector<const KernelEvent*> events;
  for (const KernelEvent& event : node.snapshot.kernel_events.or_empty()) {
    if (event.pci_address == card.address && (!accepted || event.latest > *accepted))
      events.push_back(&event);
  }
  return events;
}

Duration age_of(const Node& node, const KernelEvent& event) { return node.now - event.latest; }

// The line about the card's cable that a finding of port_down gives as its reason, or null. That
// finding tells the whole trouble, so the line is no finding of its own.
const KernelEvent* told_by_port_down(const Node& node, const PciFunction& card) {
  const auto is_explained_here = [&](const SeenPort& seen) {
    return seen.device.pci_address.is(card.address) && cable_event_of(node, seen) != nullptr;
  };
  if (std::none_of(node.ports.begin(), node.ports.end(), is_explained_here) ||
      !node.settings.checks.find(name_of(CheckId::port_down))->second.enabled)
    return nullptr;
  for (const auto& blamed : account_for_ports(node).down) {
    if (is_explained_here(*blamed.port)) return cable_event_of(node, *blamed.port);
  }
  return nullptr;
}

// Whether the line belongs to the trouble that `told` stands for.
bool is_told_with(const KernelEvent& event, const KernelEvent* told) {
  if (told == nullptr) return false;
  if (event.rule->kind == KernelEventKind::power) return has_text(to_lower(told->line), "power");
  return event.rule->cable != CableState::unsaid && event.port() == told->port();
}

struct Story {
  // The event that the finding reports.
  const KernelEvent* event = nullptr;
  Severity severity = Severity::info;
  std::string sequel;  // a sentence on what has happened since
};

// Firmware that answers between its timeouts still stalls each job that meets one for a minute.
constexpr unsigned timeouts_that_are_a_fault = 3;

// Whether the card is known to have stopped, and has not been seen to work since the line. A read
// that is only slow, or is not permitted, shows no such thing.
bool is_silent_since(const Node& node, const PciFunction& card, const KernelEvent& event) {
  for (const auto& [identity, record] : node.history.ports) {
    if (record.card == card.address && record.up_at && *record.up_at > event.latest + 2min)
      return false;
  }
  const Device* device = node.device_on(card);
  if (device == nullptr) return node.is_unbound(card);
  if (device->stuck_for) return *device->stuck_for >= node.limits.unresponsive_after;
  return !device->answered() && (device->ports || device->ports.error().cause != Cause::denied);
}

class StoryTeller {
 public:
  StoryTeller(const Node& node, const PciFunction& card)
      : node_(node), card_(card), events_(events_of(node, card)) {
    const Device* device = node.device_on(card);
    works_ = device != nullptr && device->answered();
  }

  Story tell() const {
    const Story of_fault = fault_story();
    const Story of_timeout = timeout_story();
    const Story& graver = of_fault.event != nullptr && of_fault.severity >= of_timeout.severity
                              ? of_fault
                              : of_timeout;
    if (graver.event != nullptr) return graver;
    return works_ || latest(KernelEventKind::fault) == nullptr ? lesser_story() : Story();
  }

 private:
  const KernelEvent* latest(KernelEventKind kind) const {
    const auto found = std::find_if(events_.rbegin(), events_.rend(),
                                    [&](const auto* event) { return event->rule->kind == kind; });
    return found == events_.rend() ? nullptr : *found;
  }

  bool has_recovered_from(const KernelEvent* trouble) const {
    return std::any_of(std::find(events_.begin(), events_.end(), trouble), events_.end(),
                       [](const KernelEvent* event) {
                         return event->rule->kind == KernelEventKind::recovery ||
                                event->rule->kind == KernelEventKind::start;
                       });
  }

  bool is_recent(const KernelEvent& event) const {
    return age_of(node_, event) < node_.limits.kernel_warning_window;
  }

  Story fault_story() const {
    const KernelEvent* fault = latest(KernelEventKind::fault);
    if (fault == nullptr) return {};
    if (!has_recovered_from(fault) &&
        (age_of(node_, *fault) < node_.limits.fault_window || !works_))
      return {fault, Severity::critical, syndrome_beside(*fault)};
    if (works_ && is_recent(*fault)) return {fault, Severity::warning, " It has recovered."};
    return {};
  }

  // The firmware's reason comes in a line of its own, after the one that tells of the fault.
  std::string syndrome_beside(const KernelEvent& fault) const {
    for (const KernelEvent* event : events_) {
      if (event != &fault && event->detail().starts_with("synd") &&
          std::chrono::abs(event->stamp - fault.stamp) < 1min)
        return fmt::format(" The firmware gave \"{}\".", event->detail());
    }
    return {};
  }

  Story timeout_story() const {
    const KernelEvent* timeout = latest(KernelEventKind::timeout);
    if (timeout == nullptr) return {};
    const bool recovered = has_recovered_from(timeout);
    if (!recovered && is_silent_since(node_, card_, *timeout))
      return {timeout, Severity::critical, " The card does not answer."};
    if (!is_recent(*timeout)) return {};
    if (recovered)
      return works_ ? Story{timeout, Severity::warning, " It has recovered."} : Story();
    if (timeout->times_in_a_row >= timeouts_that_are_a_fault) {
      return {timeout, Severity::critical,
              fmt::format(" That has happened {} times in a row.", timeout->times_in_a_row)};
    }
    return {timeout, Severity::warning, works_ ? " The card answers again." : ""};
  }

  Story lesser_story() const {
    Story story;
    const KernelEvent* told = events_.empty() ? nullptr : told_by_port_down(node_, card_);
    for (const KernelEvent* event : events_) {
      if (!is_recent(*event) || is_told_with(*event, told)) continue;
      if (event->rule->kind == KernelEventKind::warning) story = {event, Severity::warning};
      if (event->rule->kind == KernelEventKind::power && story.event == nullptr)
        story = {event, Severity::info};
    }
    return story;
  }

  const Node& node_;
  const PciFunction& card_;
  const std::vector<const KernelEvent*> events_;
  bool works_ = false;
};

std::string next_step_in(const Story& story, const PciFunction& card) {
  if (story.event->rule->cable == CableState::faulty) return advice_for_cable(*story.event);
  if (story.event->rule->kind == KernelEventKind::power)
    return "That is harmless while its links come up. If one does not, use a slot that gives more.";
  if (story.severity == Severity::critical)
    return "If the driver does not recover within minutes, reboot the node.";
  if (card.model() != nullptr && card.model()->is_virtual)
    return "If it comes again, report the node to its provider.";
  return "If it comes again, update the firmware or replace the part.";
}

void report_heat(const std::string& subject, const std::string& observed,
                 const std::string& expected, Verdict& verdict) {
  verdict.report({.subject = subject,
                  .observed = observed,
                  .expected = expected,
                  .message = fmt::format("{} is overheating: {}.", subject, observed),
                  .advice = "Check the fans, the air baffles and the inlet temperature. At its "
                            "critical temperature the card switches itself off."});
}

}  // namespace

void judge_kernel_fault(const Node& node, Verdict& verdict) {
  const auto& log = node.snapshot.kernel_events;
  // A log that was looked for and is not there, as in a pod, comes with a reason.
  if (node.cards.empty() || (log.absent() && log.error().message.empty())) return;
  if (!log) return verdict.unknown(why_missing(log.error(), "the kernel's log"));
  verdict.applies();
  for (const PciFunction* card : node.cards) {
    const Story story = StoryTeller(node, *card).tell();
    if (story.event == nullptr) continue;
    const std::string subject = node.subject_of(*card);
    const std::string detail = story.event->detail();
    verdict.report(
        {.subject = subject,
         .observed = std::string(story.event->rule->meaning),
         .expected = "no such line (the kernel's log)",
         .message = fmt::format("The kernel logged for {}, {} ago: {}{}.{}", subject,
                                format_roughly(std::max(age_of(node, *story.event), 0ms)),
                                story.event->rule->meaning,
                                detail.empty() ? "" : " (\"" + detail + "\")", story.sequel),
         .advice = fmt::format(
             "See `dmesg | grep {}`. {} `ibmedic ack {}` accepts what is logged so far.",
             shell_word(card->address), next_step_in(story, *card), shell_word(subject)),
         .at_most = story.severity});
  }
}

void judge_overheating(const Node& node, Verdict& verdict) {
  const Thresholds& limits = node.limits;
  for (const PciFunction* card : node.cards) {
    Strings hot;
    Strings allowed;
    for (const Sensor& sensor : card->sensors) {
      verdict.applies();
      if (!sensor.celsius) verdict.unknown(why_missing(sensor.celsius.error(), "a temperature"));
      const double limit = sensor.critical_celsius
                               ? *sensor.critical_celsius - limits.temperature_margin
                               : limits.temperature_limit;
      if (!sensor.celsius || *sensor.celsius < limit) continue;
      hot.push_back(fmt::format("{} is at {:g} °C", sensor.label, *sensor.celsius));
      allowed.push_back(fmt::format("under {:g} °C ({})", limit,
                                    sensor.critical_celsius
                                        ? "its critical temperature, less checks.overheating.margin"
                                        : "checks.overheating.celsius"));
    }
    for (const KernelEvent* event : events_of(node, *card)) {
      if (!hot.empty() || event->rule->kind != KernelEventKind::heat ||
          age_of(node, *event) >= limits.kernel_warning_window ||
          is_told_with(*event, told_by_port_down(node, *card)))
        continue;
      hot.emplace_back(event->rule->meaning);
      allowed.emplace_back("no such line (the kernel's log)");
    }
    if (!hot.empty())
      report_heat(node.subject_of(*card), join(hot, ", "), join(allowed, ", "), verdict);
  }
}

}  // namespace ibmedic
