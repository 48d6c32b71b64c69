#pragma once

#include "cli/sweep/plan.h"
#include "cli/sweep/subnet.h"

namespace ibmedic::sweep {

// The port of the subnet that an end of a planned cable means. It is absent if the subnet has no
// such node, and invalid if the plan does not tell which port it is.
using MatchedEnd = Result<PortId>;
using MatchedCable = std::array<MatchedEnd, 2>;

// A name counts before a GUID, so that a card or a switch that was replaced is still the same.
std::vector<MatchedCable> match_plan(const CablePlan& plan, const Subnet& subnet);

}  // namespace ibmedic::sweep
