#pragma once

#include <string>
#include <string_view>

#include "host/host.h"

namespace ibmedic {

// Reads /proc/<process>/<name>. The result is absent if the process has ended.
Result<std::string> read_process_file(Host& host, const std::string& process, const char* name);
// Returns what follows a key such as "PPid:" in the process's `status`, or nothing.
std::string process_status_field(Host& host, const std::string& process, std::string_view key);

}  // namespace ibmedic
