#pragma once

#include "cluster/client.h"
#include "cluster/slurm/scontrol.h"

namespace ibmedic {

// With this cluster.max_excluded or more, a new fault mark costs no count of the fleet.
constexpr int slurm_no_cap = 1'000'000;

// `own_clock` is used only if scontrol does not tell slurmctld's time.
std::unique_ptr<SchedulerClient> make_slurm_client(const ClusterSettings& settings,
                                                   SlurmTransport transport,
                                                   std::function<WallTime()> own_clock);

}  // namespace ibmedic
