#include "healing/policy.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

constexpr int most_doublings = 10;

const Remedy* next_in_line(const HealingSettings& settings, const Journal& journal,
                           const Finding& finding) {
  const Remedy* last = nullptr;
  for (const Remedy& remedy : settings.remedies) {
    if (!contains(remedy.checks, finding.check)) continue;
    last = &remedy;
    if (journal.record_of(remedy.name).attempts < settings.max_attempts) break;
  }
  return last;
}

// A finding rests after any of its remedies, so that escalating does not skip the cooldown.
Duration rest_left(const HealingSettings& settings, const Journal& journal, const Plan& plan,
                   const Moment& now) {
  Duration left{};
  for (const Remedy& remedy : settings.remedies) {
    const RemedyRecord record = journal.record_of(remedy.name);
    const bool related =
        std::any_of(plan.findings.begin(), plan.findings.end(),
                    [&](const Finding& finding) { return contains(remedy.checks, finding.check); });
    if (related && record.last_ended) {
      left = std::max(left, cooldown_after(settings, record) - elapsed(*record.last_ended, now));
    }
  }
  return left;
}

std::vector<Block> closed_gates(const HealingSettings& settings, const Journal& journal,
                                const Plan& plan, const Circumstances& circumstances) {
  std::vector<Block> blocks;
  if (circumstances.paused)
    blocks.push_back({"paused", "healing is paused; `ibmedic heal resume` ends that"});
  if (const JournalEntry* entry = journal.unfinished()) {
    blocks.push_back({"running", fmt::format("an attempt of {} has not ended", entry->remedy)});
    return blocks;
  }
  if (journal.awaits_reboot(circumstances.now)) {
    blocks.push_back({"reboot_required", "the last repair needs a reboot to take effect"});
  }
  if (const int attempts = journal.record_of(plan.remedy.name).attempts;
      attempts >= settings.max_attempts) {
    blocks.push_back(
        {"max_attempts",
         fmt::format("the limit of {} is reached; find the cause, then run `ibmedic heal reset`",
                     count_of(settings.max_attempts, "attempt"))});
  } else if (const Duration left = rest_left(settings, journal, plan, circumstances.now);
             left > 0ms) {
    blocks.push_back({"cooldown", "the next attempt may start in " + format_roughly(left + 999ms)});
  }
  if (plan.remedy.disruptive && !settings.standalone) {
    blocks.push_back({"no_coordinator",
                      "nothing limits how many nodes repair at once; set healing.standalone if "
                      "that is acceptable"});
  }
  return blocks;
}

}  // namespace

Duration cooldown_after(const HealingSettings& settings, const RemedyRecord& record) {
  return settings.cooldown * (1 << std::clamp(record.failures_in_a_row - 1, 0, most_doublings));
}

std::vector<Plan> plan_repairs(const HealingSettings& settings, const Journal& journal,
                               const std::vector<Finding>& findings,
                               const Circumstances& circumstances) {
  std::vector<Plan> plans;
  if (settings.mode == HealingMode::off) return plans;
  for (const Remedy& remedy : settings.remedies) {
    Plan plan{.remedy = remedy};
    std::copy_if(findings.begin(), findings.end(), std::back_inserter(plan.findings),
                 [&](const Finding& finding) {
                   return finding.severity != Severity::info &&
                          next_in_line(settings, journal, finding) == &remedy;
                 });
    if (plan.findings.empty()) continue;
    plan.blocks = closed_gates(settings, journal, plan, circumstances);
    plans.push_back(std::move(plan));
  }
  return plans;
}

}  // namespace ibmedic
