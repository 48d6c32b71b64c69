#pragma once

#include <optional>
#include <string_view>

#include "model/kernel_log.h"

namespace ibmedic {

// Adds the lines of KernelLog::read_new() to the events. With `now`, that is when they were
// logged: over months, the log's own clock drifts away from the steady one.
void add_kernel_lines(std::string_view lines, std::optional<Duration> now, KernelEvents& events);

}  // namespace ibmedic
