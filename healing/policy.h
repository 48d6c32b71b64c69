#pragma once

#include <vector>

#include "healing/journal.h"
#include "healing/settings.h"

// Which remedy answers which finding, and whether its past allows another attempt. Pure.
namespace ibmedic {

struct Plan {
  Remedy remedy;
  std::vector<Finding> findings;
  std::vector<Block> blocks;  // none: it may run, as far as the journal can tell
};

struct Circumstances {
  Moment now;
  bool paused = false;
};

// One plan for each remedy that is next in line for a finding, in the config's order. A finding's
// remedies take turns in that order, each until its attempts are used up. Info starts nothing.
std::vector<Plan> plan_repairs(const HealingSettings& settings, const Journal& journal,
                               const std::vector<Finding>& findings,
                               const Circumstances& circumstances);

Duration cooldown_after(const HealingSettings& settings, const RemedyRecord& record);

}  // namespace ibmedic
