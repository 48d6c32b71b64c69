#pragma once

#include "agent/report.h"
#include "base/json.h"

namespace ibmedic {

// Returns the JSON of `check`, with the snapshot and the state of healing added. Unknown values are
// null. It is served over HTTP, so it omits a hook's command and output, which can hold secrets.
Json status_json(const Report& report);

}  // namespace ibmedic
