#pragma once

#include "healing/pass_state.h"

namespace ibmedic {

// Runs the before-steps, checks every gate once more, and runs the hook. Then come the rollback if
// the hook failed, the after-steps, and verification.
PassResult make_attempt(PassState& pass, const Plan& plan);

// Goes on with the attempt that an earlier pass left, unless one of its steps is still running. Its
// remaining steps wait for their gates, so it may stay unfinished.
void finish_orphan(PassState& pass);

// Once the node has rebooted, verifies the attempt that asked for the reboot.
void verify_after_reboot(PassState& pass);

}  // namespace ibmedic
