#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ibmedic {

// If this process is in a container with a /dev of its own, returns words that say that it lacks
// the device file, and how to hand that in. Call it once the file has been found to be missing.
std::optional<std::string> why_container_lacks(std::string_view device_file);

}  // namespace ibmedic
