#pragma once

#include <optional>
#include <string_view>

#include "model/kernel_log.h"

namespace ibmedic {

// Adds the lines of KernelLog::read_new() to the events. If `now` is given, it is used as their
// time in place of the log's own stamps, whose clock drifts away from the steady one over months.
void add_kernel_lines(std::string_view lines, std::optional<Duration> now, KernelEvents& events);
// Takes the module loader's complaints from the same lines.
void add_module_refusals(std::string_view lines, ModuleRefusals& refusals);

}  // namespace ibmedic
