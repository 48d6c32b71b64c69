#pragma once

#include "healing/pass_state.h"

// The journal's record of this node's repair slot and drain, and the cluster's gates. The journal
// is written before the cluster, so that no crash leaves a mark that the node does not expect.
namespace ibmedic {

// It changes nothing.
GateReadings read_fleet_gates(const PassState& pass, const Plan& plan);

// Takes a slot and drains the node. The result is empty once the node has a slot and runs no job.
// With `waits_for_jobs`, gates of the node are closed that the end of its jobs may open.
Blocks drain_for(PassState& pass, const Plan& plan, bool waits_for_jobs);
Blocks drain_for_rollback(PassState& pass, const Plan& plan);
// `step` is the first that is about to run.
Blocks begin_in_fleet(PassState& pass, const Plan& plan, Step step);

bool is_drain_overdue(const PassState& pass);
// Calls a drain off unless it can still lead to a repair. Returns true if it has given up on a
// repair that is still wanted. `is_overdue` is decided once for the whole pass.
bool review_drain(PassState& pass, bool is_overdue);

// Saves the journal, and has the node's marks in the cluster follow from it.
void settle_claim(PassState& pass);

}  // namespace ibmedic
