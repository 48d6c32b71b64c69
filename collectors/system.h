#pragma once

#include "collectors/files.h"

namespace ibmedic {

Reading<std::string> read_kernel_release(Files& files);

}  // namespace ibmedic
