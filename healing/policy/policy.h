#pragma once

#include <vector>

#include "healing/journal/journal.h"
#include "healing/policy/applicability.h"
#include "healing/settings.h"
#include "health/incidents.h"

// Decides which remedy answers which finding, and whether the journal and the clock allow an
// attempt. Nothing here has side effects.
namespace ibmedic {

struct Plan {
  Remedy remedy;
  std::vector<Finding> findings;
  // The closed gates. With none, the remedy may run as far as the journal can tell.
  Blocks blocks;
};

struct Circumstances {
  Moment now;
  Result<bool> paused = false;
  Result<Duration> uptime;
  NodeFacts node;
  // Whether the journal can be read, and has room.
  Outcome journal = done;
  // With these, healing.hold applies.
  const Incidents* incidents = nullptr;
};

// Returns one plan for each remedy that is next in line for a finding, in the config's order. A
// finding's remedies take turns in that order, each until its attempts are used up, and one that
// cannot help is passed over. When none is left, each has a plan that says why. A finding of the
// severity info starts nothing.
std::vector<Plan> plan_repairs(const HealingSettings& settings, const Journal& journal,
                               const std::vector<Finding>& findings,
                               const Circumstances& circumstances);

// Reads the gates that the journal, the config and the clock decide, open ones included.
GateReadings read_policy_gates(const HealingSettings& settings, const Journal& journal,
                               const Circumstances& circumstances, const Plan& plan);
GateReading read_pause_gate(const Result<bool>& paused);

Duration cooldown_after(const HealingSettings& settings, const RemedyRecord& record);

// Returns the records with the start of each remedy's healthy spell noted or cleared. A remedy
// whose spell has lasted `rearm_after` gets its attempts back.
RemedyRecords follow_healthy_spells(const HealingSettings& settings, RemedyRecords records,
                                    const Assessment& assessment, const Moment& now);

// Whether to ask for the reboot that a repair needs. It is not asked for while the next kernel
// lacks the driver.
bool wants_reboot_signal(const Journal& journal, const Assessment& assessment, const Moment& now);

// Whether a pass has something to settle, even with no finding to repair.
bool needs_upkeep(const HealingSettings& settings, const Journal& journal,
                  const Assessment& assessment, const Moment& now);

}  // namespace ibmedic
