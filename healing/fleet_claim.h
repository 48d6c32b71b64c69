#pragma once

#include "healing/pass_state.h"

// Keeps the cluster in step with the journal's record of this node's repair slot and drain. The
// journal is written first, so that no crash leaves a slot or a cordon that nobody knows of.
namespace ibmedic {

std::vector<Block> closed_fleet_gates(PassState& pass, const Plan& plan);

// Takes a slot and drains the node. The result is empty once the node has a slot and runs no job.
std::vector<Block> drain_for(PassState& pass, const Plan& plan);
std::vector<Block> begin_in_fleet(PassState& pass, const Plan& plan, bool is_hook);

// Tells the cluster how an attempt has ended. With `still_wanted` unset, a drain is called off too.
void settle_claim(PassState& pass, bool still_wanted);

}  // namespace ibmedic
