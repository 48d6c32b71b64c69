#pragma once

#include "cluster/settings.h"
#include "healing/coordinator.h"

// The limits on repairs across the fleet, which are the same for Kubernetes and Slurm. Nothing here
// does any I/O.
namespace ibmedic {

// A running node gives its repair slot back within this time after its drain has timed out. Other
// nodes wait this much longer before they count it as failed.
constexpr Duration drain_margin = 30min;

struct FleetCounts {
  bool paused = false;
  Strings other_holders;
  // The nodes whose repair failed, and those that did not return from one by their deadline.
  Strings failed;
  // The fleet's repairs so far towards the driver that the config now expects.
  std::uint64_t repairs = 0;
  std::uint64_t budget = 0;
};

Coordinator::Answer fleet_refusal(const ClusterSettings& settings, const FleetCounts& counts,
                                  bool disruptive);
Coordinator::Refusal unreachable(const Error& error);
Coordinator::Refusal waiting_for(const std::string& jobs);

// Lists the first few names and counts the rest, as in "a, b, c, d, e and 4 more".
std::string some_of(Strings names);

}  // namespace ibmedic
