#pragma once

#include "base/json.h"

namespace ibmedic {

// The config's JSON Schema, in draft 7. It checks each key alone, and the program checks more.
Json config_schema();

// The schema of the Helm chart's values, of which it checks only `config`. It is the stricter one,
// since Helm turns 24.10 into 24.1 and adds keys in their usual spelling.
Json chart_schema();

}  // namespace ibmedic
