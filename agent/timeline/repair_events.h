#pragma once

#include "healing/journal/journal.h"
#include "health/timeline/follow.h"

namespace ibmedic {

// Returns an event for each repair that has ended since the look last saw the journal.
Events follow_repairs(Look& look, const Journal& journal, const Snapshot& snapshot);

}  // namespace ibmedic
