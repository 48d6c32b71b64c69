#pragma once

#include "agent/options.h"
#include "cli/flags.h"

namespace ibmedic {

// The heading of the flags that matter only to a process that serves.
constexpr const char* serving_heading = "Serving";

// The flags that every command takes, so that one set of them can be given to all.
void add_common_flags(Flags& flags, Options& options);

}  // namespace ibmedic
