// What a card says about itself: in the kernel's log, and by its sensors.
#include <fmt/core.h>

#include "health/check.h"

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

struct Story {
  // The event that the finding reports.
  const KernelEvent* event = nullptr;
  Severity severity = Severity::info;
  bool recovered = false;
};

Story story_of(const Node& node, const PciFunction& card) {
  using enum KernelEventKind;
  const KernelEvent* last_fault = nullptr;
  bool recovered = false;
  Story lesser;
  for (const KernelEvent* event : events_of(node, card)) {
    const KernelEventKind kind = event->rule->kind;
    if (kind == fault) last_fault = event;
    if (kind == fault || kind == recovery || kind == start) recovered = kind != fault;
    if (age_of(node, *event) >= node.limits.kernel_warning_window) continue;
    if (kind == warning) lesser = {event, Severity::warning};
    if (kind == power && lesser.event == nullptr) lesser = {event, Severity::info};
  }
  if (last_fault == nullptr) return lesser;
  const Device* device = node.device_on(card);
  const bool works = device != nullptr && device->answered();
  const Duration age = age_of(node, *last_fault);
  if (!recovered && (age < node.limits.fault_window || !works))
    return {last_fault, Severity::critical};
  if (works && age < node.limits.kernel_warning_window)
    return {last_fault, Severity::warning, true};
  return works ? lesser : Story();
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
  if (node.cards.empty() || log.absent()) return;
  if (!log) return verdict.unknown(why_missing(log.error(), "the kernel's log"));
  verdict.applies();
  for (const PciFunction* card : node.cards) {
    const Story story = story_of(node, *card);
    if (story.event == nullptr) continue;
    const std::string subject = node.subject_of(*card);
    verdict.report({.subject = subject,
                    .observed = std::string(story.event->rule->meaning),
                    .expected = "no such line (the kernel's log)",
                    .message = fmt::format(
                        "The kernel logged for {}, {} ago: {}.{}", subject,
                        format_roughly(std::max(age_of(node, *story.event), 0ms)),
                        story.event->rule->meaning, story.recovered ? " It has recovered." : ""),
                    .advice = fmt::format(
                        "See `dmesg | grep {}`. {} `ibmedic ack {}` accepts what is logged so far.",
                        card->address,
                        story.severity == Severity::critical
                            ? "If the driver does not recover within minutes, reboot the node."
                            : "If it comes again, update the firmware or replace the part.",
                        subject),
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
          age_of(node, *event) >= limits.kernel_warning_window)
        continue;
      hot.emplace_back(event->rule->meaning);
      allowed.emplace_back("no such line (the kernel's log)");
    }
    if (!hot.empty())
      report_heat(node.subject_of(*card), join(hot, ", "), join(allowed, ", "), verdict);
  }
}

}  // namespace ibmedic
