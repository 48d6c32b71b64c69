#pragma once

#include "healing/planning.h"

namespace ibmedic {

// Says what would run and what would stop it, and notes that in the journal.
void describe_dry_run(PassState& pass, const CheckedPlan& checked);

}  // namespace ibmedic
