#pragma once

#include "healing/pass_state.h"

namespace ibmedic {

// A dry run: says what would run and what would stop it, and notes that in the journal. `details`
// is what a shipped hook says that it would do.
void run_dry(PassState& pass, const Plan& plan, const Strings& details);

}  // namespace ibmedic
