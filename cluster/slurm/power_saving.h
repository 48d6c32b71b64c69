#pragma once

#include "cluster/slurm/scontrol.h"

namespace ibmedic {

// Slurm takes a drained node for idle, and switches it off after SuspendTime. This returns why that
// may happen to `node`, or nothing if it cannot. The record must come from scontrol.
Result<std::string> power_saving_of(const Scontrol& scontrol, const SlurmNode& node);

}  // namespace ibmedic
