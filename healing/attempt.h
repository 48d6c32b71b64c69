#pragma once

#include "healing/pass_state.h"

namespace ibmedic {

// Runs the before-steps, checks every gate once more, and runs the hook. Then come the rollback if
// the hook failed, the after-steps, and verification. Each step is in the journal before it starts.
PassResult make_attempt(PassState& pass, const Plan& plan);

// Finishes the attempt of a pass that died, unless one of its steps is still running.
void finish_orphan(PassState& pass);

// Once the node has rebooted, verifies the attempt that asked for the reboot.
void verify_after_reboot(PassState& pass);

}  // namespace ibmedic
