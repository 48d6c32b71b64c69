#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/dapl.h"

namespace ibmedic {

// Reads dat.conf as the DAT library does on Linux: the first sound record of that name counts.
// Where there is none, the first unsound one is returned with the reason.
DaplProvider find_dapl_provider(std::string_view text, std::string_view name);

// Replaces $NAME, ${NAME} and %NAME%. One that has no value stays as it is written.
std::string expand_variables(
    std::string_view text, const std::function<Reading<std::string>(const std::string&)>& value_of);

}  // namespace ibmedic
