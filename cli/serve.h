#pragma once

#include "cli/command.h"

namespace ibmedic {

// Returns only if the server cannot start.
int run_serve(const Options& options, const SharedConfig& config);

}  // namespace ibmedic
