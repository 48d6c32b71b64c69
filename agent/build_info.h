#pragma once

#include <string_view>

namespace ibmedic {

std::string_view program_version();
std::string_view program_revision();

}  // namespace ibmedic
