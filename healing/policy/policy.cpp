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

// These gates pass a remedy over for the next one.
GateReadings gates_of_turn(const HealingSettings& settings, const Journal& journal,
                           const Remedy& remedy, const NodeFacts& node) {
  const RemedyRecord& record = journal.record_of(remedy.name);
  const std::string limit = count_of(settings.max_attempts, "attempt");
  if (record.attempts >= settings.max_attempts) {
    return {{Gate::max_attempts,
             GateAnswer::closed("the limit of " + limit +
                                " is reached, and a person is needed: find the cause, then run "
                                "`ibmedic heal reset`")}};
  }
  const auto reason = why_inapplicable(settings, remedy, node);
  GateReadings gates{
      {Gate::max_attempts, GateAnswer::open(fmt::format("{} of {} used", record.attempts, limit))},
      {Gate::cannot_help,
       reason ? GateAnswer::closed(*reason) : GateAnswer::open("the remedy suits this node")}};
  for (const Block& block : record.blocks) {
    if (block.reason == Gate::precondition && !reason)
      gates.push_back({block.reason, GateAnswer::closed(block.detail)});
  }
  return gates;
}

bool are_open(const GateReadings& gates) {
  return std::all_of(gates.begin(), gates.end(),
                     [](const GateReading& reading) { return reading.answer.is_open(); });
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

GateAnswer cooldown_gate(Duration left) {
  if (left <= 0ms) return GateAnswer::open("no attempt is recent");
  return GateAnswer::closed("the next attempt may start in " + format_roughly(left + 999ms));
}

GateAnswer reboot_gate(const Journal& journal, const Plan& plan, const Moment& now) {
  if (!journal.needs_reboot) return GateAnswer::open("no repair waits for a reboot");
  if (!plan.remedy.disruptive && !plan.findings.empty() &&
      traits_of(plan.findings[0].check).doubts == Component::next_kernel)
    return GateAnswer::open("this remedy prepares the reboot");
  return GateAnswer::closed(journal.awaits_reboot(now)
                                ? "the last repair needs a reboot to take effect"
                                : "the repair from before the reboot is not verified yet");
}

GateAnswer window_gate(const std::vector<Window>& windows, WallTime now) {
  if (windows.empty()) return GateAnswer::open("no window is set");
  Strings texts;
  for (const Window& window : windows) {
    if (window.is_open(now)) return GateAnswer::open("it is " + window.text() + " (UTC)");
    texts.push_back(window.text());
  }
  return GateAnswer::closed("repairs start only in " + join(texts, " or ") + " (UTC)");
}

GateAnswer boot_gate(Duration grace, const Result<Duration>& uptime) {
  if (!uptime) {
    const std::string& cause = uptime.error().message;
    return GateAnswer::cannot_tell(
        failure("the uptime " + (cause.empty() ? "was not read" : "is unknown: " + cause)));
  }
  if (*uptime >= grace) return GateAnswer::open("the node is up for " + format_roughly(*uptime));
  return GateAnswer::closed("the node has not been up for " + format_duration(grace) + " yet");
}

GateAnswer coordinator_gate(const HealingSettings& settings) {
  if (settings.has_coordinator) return GateAnswer::open("the scheduler limits the repairs");
  if (settings.standalone) return GateAnswer::open("healing.standalone is set");
  return GateAnswer::closed(
      "nothing limits how many nodes repair at once; set cluster.scheduler, or healing.standalone "
      "if that is acceptable");
}

GateAnswer hold_gate(Duration hold, const Incidents& incidents, const Plan& plan,
                     const Moment& now) {
  for (const Finding& finding : plan.findings) {
    if (incidents.has_lasted(finding, now, hold))
      return GateAnswer::open(fmt::format("{} on {} has lasted {}", finding.check, finding.subject,
                                          format_duration(hold)));
  }
  return GateAnswer::closed("the finding has not lasted " + format_duration(hold) + " yet");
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

GateReading read_pause_gate(const Result<bool>& paused) {
  if (!paused) return {Gate::paused, GateAnswer::cannot_tell(paused.error())};
  return {Gate::paused,
          *paused ? GateAnswer::closed("healing is paused; `ibmedic heal resume` ends that")
                  : GateAnswer::open("healing is not paused")};
}

GateReadings read_policy_gates(const HealingSettings& settings, const Journal& journal,
                               const Circumstances& circumstances, const Plan& plan) {
  const Moment& now = circumstances.now;
  GateReadings gates;
  if (const JournalEntry* entry = journal.unfinished()) {
    // The running attempt is counted already, and would otherwise show as the limit being reached.
    gates.push_back(
        {Gate::running, GateAnswer::closed("an attempt of " + entry->remedy + " has not ended")});
  } else {
    gates = gates_of_turn(settings, journal, plan.remedy, circumstances.node);
    if (are_open(gates))
      gates.push_back({Gate::cooldown, cooldown_gate(rest_left(settings, journal, plan, now))});
    gates.push_back({Gate::running, GateAnswer::open("no attempt is under way")});
  }
  gates.push_back(read_pause_gate(circumstances.paused));
  gates.push_back({Gate::reboot_required, reboot_gate(journal, plan, now)});
  gates.push_back({Gate::window, window_gate(settings.maintenance_windows, now.time.wall)});
  gates.push_back({Gate::boot_grace, boot_gate(settings.boot_grace, circumstances.uptime)});
  if (plan.remedy.disruptive) gates.push_back({Gate::no_coordinator, coordinator_gate(settings)});
  gates.push_back({Gate::journal, circumstances.journal
                                      ? GateAnswer::open("it can be read, and has room")
                                      : GateAnswer::closed(circumstances.journal.error().message)});
  if (circumstances.incidents != nullptr)
    gates.push_back({Gate::hold, hold_gate(settings.hold, *circumstances.incidents, plan, now)});
  return gates;
}

std::vector<Plan> plan_repairs(const HealingSettings& settings, const Journal& journal,
                               const std::vector<Finding>& findings,
                               const Circumstances& circumstances) {
  std::vector<Plan> plans;
  if (settings.mode == HealingMode::off) return plans;
  const auto is_in_line = [&](const Remedy& remedy) {
    return are_open(gates_of_turn(settings, journal, remedy, circumstances.node));
  };
  for (const Remedy& remedy : settings.remedies) {
    Plan plan;
    for (const Finding& finding : findings) {
      if (!answers(remedy, finding)) continue;
      const auto next = std::find_if(
          settings.remedies.begin(), settings.remedies.end(),
          [&](const Remedy& each) { return answers(each, finding) && is_in_line(each); });
      if (next == settings.remedies.end() || &*next == &remedy) plan.findings.push_back(finding);
    }
    if (plan.findings.empty()) continue;
    plan.remedy = remedy;
    plan.blocks = blocks_of(read_policy_gates(settings, journal, circumstances, plan));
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
  if (settings.mode != HealingMode::enforce) return false;
  return journal.unfinished() != nullptr || (journal.claim && !journal.claim->is_settled) ||
         (journal.needs_reboot && !journal.awaits_reboot(now)) ||
         journal.reboot_signalled != wants_reboot_signal(journal, assessment, now) ||
         follow_healthy_spells(settings, journal.remedies, assessment, now) != journal.remedies;
}

}  // namespace ibmedic
