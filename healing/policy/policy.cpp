#include "healing/policy/policy.h"

#include <fmt/core.h>

#include "health/checks/list.h"

namespace ibmedic {
namespace {

constexpr int most_doublings = 10;
constexpr int most_doublings_when_blocked = 3;

bool answers(const Remedy& remedy, const Finding& finding) {
  return finding.severity != Severity::info && contains(remedy.checks, finding.check);
}

// Returns why the remedy is passed over for the next one, or nothing if it may still be tried.
std::optional<Block> out_of_line(const HealingSettings& settings, const Journal& journal,
                                 const Remedy& remedy, const NodeFacts& node) {
  const RemedyRecord& record = journal.record_of(remedy.name);
  if (record.attempts >= settings.max_attempts) {
    return Block{"max_attempts",
                 fmt::format("the limit of {} is reached, and a person is needed: find the cause, "
                             "then run `ibmedic heal reset`",
                             count_of(settings.max_attempts, "attempt"))};
  }
  if (auto reason = why_inapplicable(settings, remedy, node)) return Block{"cannot_help", *reason};
  for (const Block& block : record.blocks) {
    if (block.reason == precondition_gate) return block;
  }
  return std::nullopt;
}

// Returns what is left of the cooldown. An attempt of any remedy for the same finding starts one,
// so that moving on to the next remedy does not skip it.
Duration rest_left(const HealingSettings& settings, const Journal& journal, const Plan& plan,
                   const Moment& now) {
  Duration left{};
  for (const Remedy& remedy : settings.remedies) {
    const RemedyRecord& record = journal.record_of(remedy.name);
    const bool related =
        std::any_of(plan.findings.begin(), plan.findings.end(),
                    [&](const Finding& finding) { return answers(remedy, finding); });
    if (related && record.last_ended)
      left = std::max(left, cooldown_after(settings, record) - elapsed(*record.last_ended, now));
  }
  return left;
}

void add_gates_of_time(const HealingSettings& settings, const Circumstances& circumstances,
                       std::vector<Block>& blocks) {
  const auto& windows = settings.maintenance_windows;
  const auto is_open = [&](const Window& window) {
    return window.is_open(circumstances.now.time.wall);
  };
  if (!windows.empty() && std::none_of(windows.begin(), windows.end(), is_open)) {
    Strings texts;
    for (const Window& window : windows) texts.push_back(window.text());
    blocks.push_back({"window", "repairs start only in " + join(texts, " or ") + " (UTC)"});
  }
  const auto& uptime = circumstances.uptime;
  if (uptime.failed())
    blocks.push_back({"boot_grace", "cannot tell when the node booted: " + uptime.error().message});
  if (uptime && *uptime < settings.boot_grace)
    blocks.push_back({"boot_grace", "the node has not been up for " +
                                        format_duration(settings.boot_grace) + " yet"});
}

void add_closed_gates(const HealingSettings& settings, const Journal& journal,
                      const Circumstances& circumstances, Plan& plan) {
  std::vector<Block>& blocks = plan.blocks;
  if (const JournalEntry* entry = journal.unfinished()) {
    // This replaces the other blocks. The running attempt is counted already, and would otherwise
    // show as the limit being reached.
    blocks = {{"running", fmt::format("an attempt of {} has not ended", entry->remedy)}};
  } else if (const Duration left = rest_left(settings, journal, plan, circumstances.now);
             left > 0ms && blocks.empty()) {
    blocks.push_back({"cooldown", "the next attempt may start in " + format_roughly(left + 999ms)});
  }
  if (circumstances.paused)
    blocks.push_back({"paused", "healing is paused; `ibmedic heal resume` ends that"});
  const bool prepares_reboot =
      !plan.remedy.disruptive && traits_of(plan.findings[0].check).doubts == Component::next_kernel;
  if (journal.needs_reboot && !prepares_reboot) {
    blocks.push_back(
        {"reboot_required", journal.awaits_reboot(circumstances.now)
                                ? "the last repair needs a reboot to take effect"
                                : "the repair from before the reboot is not verified yet"});
  }
  add_gates_of_time(settings, circumstances, blocks);
  if (plan.remedy.disruptive && !settings.standalone && !settings.has_coordinator) {
    blocks.push_back({"no_coordinator",
                      "nothing limits how many nodes repair at once; set cluster.scheduler, or "
                      "healing.standalone if "
                      "that is acceptable"});
  }
}

bool is_ok(const Assessment& assessment, std::string_view check) {
  const CheckResult* result = assessment.result_of(check);
  return result == nullptr || result->status == Status::ok;
}

}  // namespace

Duration cooldown_after(const HealingSettings& settings, const RemedyRecord& record) {
  return settings.cooldown *
         (1 << std::max(std::clamp(record.failures_in_a_row - 1, 0, most_doublings),
                        std::clamp(record.blocked_in_a_row - 1, 0, most_doublings_when_blocked)));
}

std::vector<Plan> plan_repairs(const HealingSettings& settings, const Journal& journal,
                               const std::vector<Finding>& findings,
                               const Circumstances& circumstances) {
  std::vector<Plan> plans;
  if (settings.mode == HealingMode::off) return plans;
  const auto excuse = [&](const Remedy& remedy) {
    return out_of_line(settings, journal, remedy, circumstances.node);
  };
  for (const Remedy& remedy : settings.remedies) {
    Plan plan;
    for (const Finding& finding : findings) {
      if (!answers(remedy, finding)) continue;
      const auto next =
          std::find_if(settings.remedies.begin(), settings.remedies.end(),
                       [&](const Remedy& each) { return answers(each, finding) && !excuse(each); });
      if (next == settings.remedies.end() || &*next == &remedy) plan.findings.push_back(finding);
    }
    if (plan.findings.empty()) continue;
    plan.remedy = remedy;
    if (auto block = excuse(remedy)) plan.blocks.push_back(std::move(*block));
    add_closed_gates(settings, journal, circumstances, plan);
    plans.push_back(std::move(plan));
  }
  return plans;
}

RemedyRecords follow_healthy_spells(const HealingSettings& settings, RemedyRecords records,
                                    const Assessment& assessment, const Moment& now) {
  for (auto& [name, record] : records) {
    const Remedy* remedy = settings.find_remedy(name);
    if (remedy == nullptr || record.attempts == 0) continue;
    // The whole node must be free of critical findings, since a repair can clear its own finding by
    // breaking something else.
    const bool healthy =
        assessment.status != Status::critical &&
        std::all_of(remedy->checks.begin(), remedy->checks.end(),
                    [&](const std::string& check) { return is_ok(assessment, check); });
    if (!healthy) {
      record.healthy_since.reset();
    } else if (!record.healthy_since) {
      record.healthy_since = now;
    } else if (elapsed(*record.healthy_since, now) >= settings.rearm_after) {
      record.rearm();
    }
  }
  return records;
}

bool wants_reboot_signal(const Journal& journal, const Assessment& assessment, const Moment& now) {
  // A node must not be sent into a boot in which it may have no driver.
  const auto allows_boot = [&](const Check& check) {
    return (check.doubts != Component::driver_on_disk && check.doubts != Component::next_kernel) ||
           is_ok(assessment, check.id);
  };
  return journal.awaits_reboot(now) &&
         std::all_of(all_checks().begin(), all_checks().end(), allows_boot);
}

bool needs_upkeep(const HealingSettings& settings, const Journal& journal,
                  const Assessment& assessment, const Moment& now) {
  const bool signals = settings.mode == HealingMode::enforce;
  return journal.unfinished() != nullptr || (journal.claim && !journal.claim->is_settled) ||
         (journal.needs_reboot && !journal.awaits_reboot(now)) ||
         (signals && journal.reboot_signalled != wants_reboot_signal(journal, assessment, now)) ||
         follow_healthy_spells(settings, journal.remedies, assessment, now) != journal.remedies;
}

}  // namespace ibmedic
