#pragma once

#include "healing/pass.h"
#include "healing/policy/policy.h"
#include "health/incidents.h"

namespace ibmedic {

struct RemedyExplanation {
  Remedy remedy;
  GateReadings gates;  // in the order of gates/list.def
};

struct FindingExplanation {
  Finding finding;
  // The one whose turn it is, after those that were passed over for their precondition. If none is
  // left, it is all that answer the finding.
  std::vector<RemedyExplanation> remedies;
};

struct HealingExplanation {
  std::vector<FindingExplanation> findings;
  // An attempt that has not ended, and what its remaining steps waited for in the last pass.
  std::optional<JournalEntry> unfinished;
  GateReadings unfinished_waits_for;
};

// Reads every gate as a dry run does, but takes no lock on the journal and writes nothing.
HealingExplanation explain_healing(const PassContext& context,
                                   const std::function<Incidents()>& incidents);

}  // namespace ibmedic
