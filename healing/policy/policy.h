#pragma once

#include <vector>

#include "healing/journal/journal.h"
#include "healing/policy/applicability.h"
#include "healing/settings.h"

// Which remedy answers which finding, and whether its past and the clock allow an attempt. Pure.
namespace ibmedic {

struct Plan {
  Remedy remedy;
  std::vector<Finding> findings;
  std::vector<Block> blocks;  // none: it may run, as far as the journal can tell
};

struct Circumstances {
  Moment now;
  bool paused = false;
  Result<Duration> uptime;
  NodeFacts node;
};

// The gate that a shipped hook closes when it lacks something.
constexpr std::string_view precondition_gate = "precondition";

// One plan for each remedy that is next in line for a finding, in the config's order. A finding's
// remedies take turns in that order, each until its attempts are used up; one that cannot help is
// passed over. When none is left, each has a plan that says why. Info starts nothing.
std::vector<Plan> plan_repairs(const HealingSettings& settings, const Journal& journal,
                               const std::vector<Finding>& findings,
                               const Circumstances& circumstances);

Duration cooldown_after(const HealingSettings& settings, const RemedyRecord& record);

// The records, with each healthy spell begun or ended, and the attempts given back after a long
// one.
RemedyRecords follow_healthy_spells(const HealingSettings& settings, RemedyRecords records,
                                    const Assessment& assessment, const Moment& now);

// Whether to ask for the reboot that a repair needs: not while the next kernel lacks the driver.
bool wants_reboot_signal(const Journal& journal, const Assessment& assessment, const Moment& now);

// Whether a pass has something to settle, even with no finding to repair.
bool needs_upkeep(const HealingSettings& settings, const Journal& journal,
                  const Assessment& assessment, const Moment& now);

}  // namespace ibmedic
