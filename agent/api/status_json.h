#pragma once

#include "agent/report.h"
#include "base/json.h"

namespace ibmedic {

// The JSON of `check`, with the snapshot and the state of healing. What is not known is null. It
// goes over HTTP, so it holds neither a hook's command nor its output.
Json status_json(const Report& report);

}  // namespace ibmedic
