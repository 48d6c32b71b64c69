#pragma once

#include "agent/config/config.h"

namespace ibmedic {

// Adds a warning for each hook, gate and step whose program is not there.
void warn_of_missing_hooks(Config& config);

}  // namespace ibmedic
