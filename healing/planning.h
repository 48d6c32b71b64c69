#pragma once

#include "healing/pass_state.h"

namespace ibmedic {

// A plan, with the gates that need a look at the node.
struct CheckedPlan {
  Plan plan;  // its blocks are all that were found closed
  // The gates that were read besides those of the policy, open ones included.
  GateReadings gates;
  // Gates are closed that the end of the node's jobs may open. They are not among the blocks.
  bool waits_for_jobs = false;
  // What a shipped hook says that it would do.
  Strings details;
};

enum class Depth {
  // It stops at the first kind of gate that is closed, and leaves the cluster's to the drain.
  for_attempt,
  // It reads every gate that can be read without changing anything.
  for_person,
};

// Plans the repairs and reads their gates. A shipped hook whose precondition fails is passed over
// for the next remedy. The closed gates are noted in the journal, for `serve` to show.
std::vector<CheckedPlan> check_plans(PassState& pass, Depth depth);

}  // namespace ibmedic
