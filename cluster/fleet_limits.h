#pragma once

#include "cluster/client.h"
#include "healing/coordinator.h"

// The cluster's gates, which are the same for Kubernetes and Slurm. Nothing here does any I/O.
namespace ibmedic::fleet_gate {

GateReading answers();
GateReading unreachable(const Error& error);
GateReading paused(bool is_paused);
GateReading other_owner(const NodeRecord& node);
GateReading still_drained(const NodeRecord& node);
GateReading jobs(const Strings& running);
GateReading budget_spent(const ClusterSettings& settings, std::uint64_t budget);
GateReadings limits(const ClusterSettings& settings, const FleetCounts& counts,
                    Coordinator::Work work);

}  // namespace ibmedic::fleet_gate
