#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/dapl.h"

namespace ibmedic {

// Reads dat.conf as the DAT library does on Linux, which uses the first valid record of that name.
// If none is valid, the first invalid one is returned with the reason why the library drops it.
DaplProvider find_dapl_provider(std::string_view text, std::string_view name);

// Replaces $NAME, ${NAME} and %NAME%. A variable that has no value stays as it is written.
std::string expand_variables(
    std::string_view text, const std::function<Reading<std::string>(const std::string&)>& value_of);

}  // namespace ibmedic
