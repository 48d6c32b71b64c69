#pragma once

#include "cluster/settings.h"
#include "healing/coordinator.h"

// The fleet's limits, whatever keeps their books. Pure.
namespace ibmedic {

// A holder that lives gives an overdue drain up by itself, within this time.
constexpr Duration drain_margin = 30min;

struct FleetCounts {
  bool paused = false;
  Strings other_holders;
  Strings failed;             // with those that never returned
  std::uint64_t repairs = 0;  // under this expectation
  std::uint64_t budget = 0;
};

Coordinator::Answer fleet_refusal(const ClusterSettings& settings, const FleetCounts& counts,
                                  bool disruptive);
Coordinator::Refusal unreachable(const Error& error);
Coordinator::Refusal waiting_for(const std::string& jobs);

// "a, b, c and 4 more"
std::string some_of(Strings names);

}  // namespace ibmedic
