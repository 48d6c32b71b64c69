#pragma once

#include <set>

#include "agent/text/verdict_text.h"
#include "cli/sweep/subnet.h"
#include "exporter/metrics/exposition.h"

// The forms in which a sweep is printed. A sweep that could not begin has an empty subnet.
namespace ibmedic::sweep {

std::string sweep_text(const Subnet& subnet, const Assessment& assessment, const Palette& palette);
std::string sweep_json(const Subnet& subnet, const Assessment& assessment);
void add_sweep_metrics(const Subnet& subnet, const Assessment& assessment, WallTime now,
                       Exposition& out);

// Slurm's topology.conf, with only those hosts if any are given. It fails for a subnet of which a
// part was not seen, since Slurm would then keep jobs from spanning it.
Result<std::string> slurm_topology(const Subnet& subnet, const std::set<std::string>& hosts);

}  // namespace ibmedic::sweep
