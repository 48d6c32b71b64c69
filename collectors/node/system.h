#pragma once

#include "collectors/files.h"

namespace ibmedic {

Reading<std::string> parse_kernel_release(std::string_view text);
Reading<std::string> read_kernel_release(Files& files);

}  // namespace ibmedic
