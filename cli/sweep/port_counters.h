#pragma once

#include "cli/sweep/survey.h"

namespace ibmedic::sweep {

// Once this many ports in a row have failed, the switch's other ports get that error unasked.
constexpr int failures_for_each_agent = 2;

// The ports for which one LID answers.
using AgentPorts = std::vector<PortId>;

// Counters and registers are asked for by LID, so a manager must have routed the subnet.
Result<unsigned> usable_lid(const Subnet& subnet, PortId id);

void read_counters(Asker& asker, Subnet& subnet, const SurveyRequest& request,
                   const std::vector<AgentPorts>& agents);

}  // namespace ibmedic::sweep
