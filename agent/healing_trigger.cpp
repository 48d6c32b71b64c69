#include "agent/healing_trigger.h"

#include "healing/pass.h"

namespace ibmedic {
namespace {

// A dry run changes nothing, so it is repeated only now and then, or when its subject changes.
constexpr Duration dry_run_period = 1h;

// Whether only a pass can tell if this gate is still closed. That holds for the gates that look at
// the node, and for an attempt that the journal shows as running, which only the next pass can end
// if its own pass has died.
bool is_for_the_pass(const Block& block) {
  return block.from_node || block.reason == Gate::running;
}

}  // namespace

void HealingTrigger::consider(Report& report) {
  if (!report.incidents) return;
  const HealingSettings& settings = report.config->healing;
  const Duration now = report.snapshot.taken_at.steady;
  const bool is_dry_run = settings.mode == HealingMode::dry_run;
  Strings checks;
  std::string subject(name_of(settings.mode));
  for (Plan& plan : report.healing.plans) {
    Strings lasted;
    for (const Finding& finding : plan.findings) {
      if (!contains(lasted, finding.check) &&
          report.incidents->has_lasted(finding, moment_of(report.snapshot), settings.hold))
        lasted.push_back(finding.check);
    }
    if (!lasted.empty() &&
        (is_dry_run || std::all_of(plan.blocks.begin(), plan.blocks.end(), is_for_the_pass))) {
      checks.insert(checks.end(), lasted.begin(), lasted.end());
      subject += " " + plan.remedy.name + " " + join(lasted, " ") + " " +
                 join(settings.command_of(plan.remedy), " ");
    }
    if (!asked_) plan.blocks.push_back({Gate::launcher, asked_.error().message});
  }
  const bool upkeep = report.healing.needs_upkeep;
  if (checks.empty() && !upkeep) asked_at_.reset();
  if ((checks.empty() && !upkeep) || report.healing.running) return;

  // A pass reads the whole node afresh, which disturbs jobs. So the pauses grow while the same
  // repair is kept waiting, which a job can do for days.
  subject += upkeep ? " upkeep" : "";
  const Duration first_pause = std::clamp<Duration>(settings.hold, 1s, 1min);
  const bool is_repeat = asked_at_ && subject == asked_about_;
  if (is_repeat && now - *asked_at_ < (is_dry_run && !upkeep ? dry_run_period : pause_)) return;
  pause_ = is_repeat ? std::min(pause_ * 2, first_pause * 10) : first_pause;
  // Two nodes that both gave way in a tie for a repair slot must not ask at the same moment again.
  asked_at_ = now - jitter_(pause_) / 4;
  asked_about_ = subject;
  asked_ = ask_(checks);
}

}  // namespace ibmedic
