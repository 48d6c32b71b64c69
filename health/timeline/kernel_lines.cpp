// The events that the kernel's log tells of.
#include <fmt/core.h>

#include "health/timeline/step.h"

namespace ibmedic {
namespace {

constexpr std::size_t kernel_lines_remembered = 2048;
// A line can be logged while a look is under way.
constexpr Duration kernel_stamp_slack = 1s;

bool comes_with_every_boot(const KernelRule& rule) {
  return rule.kind == KernelEventKind::start || rule.cable == CableState::plugged ||
         rule.cable == CableState::unplugged;
}

void add_kernel_event(LookStep& step, const KernelEvent& lines, std::uint64_t count) {
  const auto card = step.look.cards.find(lines.pci_address);
  const std::string& subject =
      card == step.look.cards.end() ? lines.pci_address : card->second.name;
  const LastSeen seen = step.look.kernel_log_seen;
  Event& event = step.add_since(
      seen, EventKind::kernel_event, subject,
      fmt::format("The kernel logged{} that {}{}", count > 1 ? " " + count_of(count, "time") : "",
                  lines.rule->meaning, lines.line.empty() ? "." : ": " + lines.line));
  event.card = lines.pci_address;
  event.count = count;
  // The log's clock drifts from the steady one, so its time is taken only if it can be right.
  if (lines.stamp < seen.steady - kernel_stamp_slack ||
      lines.stamp > step.now.steady + kernel_stamp_slack)
    return;
  const Duration time = std::min(lines.stamp, step.now.steady);
  step.set_time(event, time);
  if (lines.rule->cable == CableState::unplugged) step.unplugged_at[lines.pci_address] = time;
  // Who held the card before the first look is not known.
  if (!step.before.has_looked) event.workloads.clear();
}

}  // namespace

void follow_kernel_log(LookStep& step) {
  if (!step.snapshot.kernel_events) return;
  auto& known = step.look.kernel_lines;
  const auto key_of = [](const KernelEvent& lines) {
    return fmt::format("{} {}", lines.pci_address, lines.rule->event);
  };
  for (const KernelEvent& lines : *step.snapshot.kernel_events) {
    const auto [entry, is_first] = known.try_emplace(key_of(lines));
    KernelLook& last = entry->second;
    if (!is_first && lines.stamp <= last.stamp) continue;
    // A process that started after the log had wrapped has counted fewer lines.
    const std::uint64_t count = lines.count > last.count ? lines.count - last.count : 1;
    last = {lines.stamp, lines.count};
    const bool is_of_boot = !step.before.has_looked || lines.stamp < step.sighting.boot_grace;
    if (!is_first || !is_of_boot || !comes_with_every_boot(*lines.rule))
      add_kernel_event(step, lines, count);
  }
  step.look.kernel_log_seen = {step.now.steady};
  if (known.size() <= kernel_lines_remembered) return;
  const auto all = std::exchange(known, {});
  for (const KernelEvent& lines : *step.snapshot.kernel_events)
    known.insert(*all.find(key_of(lines)));
}

}  // namespace ibmedic
