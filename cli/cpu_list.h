#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace ibmedic {

// Reads a list as the kernel writes it, such as "0-15,32". Each CPU must be below `limit`.
std::optional<std::vector<unsigned>> parse_cpu_list(std::string_view text, unsigned limit);

}  // namespace ibmedic
