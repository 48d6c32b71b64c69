#pragma once

#include <functional>

#include "agent/report.h"
#include "healing/journal/store.h"

namespace ibmedic {

// Completes `report.healing` from its journal: what would be repaired, and what is known to block
// that. `facts` is called only if there is a finding.
void add_healing_state(Report& report, const HealingStore& store,
                       const std::function<NodeFacts()>& facts);

}  // namespace ibmedic
