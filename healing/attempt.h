#pragma once

#include "healing/pass_state.h"

namespace ibmedic {

// Before-steps, every gate once more, the hook, the rollback if it failed, after-steps, and
// verification. Nothing is started before the journal says so.
PassResult make_attempt(PassState& pass, const Plan& plan);

// Takes the journal's unfinished attempt to its end, unless one of its steps is still at work.
void finish_orphan(PassState& pass);

// Judges the attempt that asked for the reboot that has now been.
void verify_after_reboot(PassState& pass);

}  // namespace ibmedic
