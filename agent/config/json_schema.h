#pragma once

#include "base/json.h"

namespace ibmedic {

// The config's JSON Schema, in draft 7. It checks each key alone, and the program checks more.
Json config_schema();

// The schema of the Helm chart's values, where `own` gives all but `config`. It is the stricter
// one, since Helm turns 24.10 into 24.1 and adds keys in their usual spelling.
Json chart_schema(const Json& own);

}  // namespace ibmedic
