#pragma once

#include "collectors/files.h"
#include "model/windows.h"

namespace ibmedic {

// Those that Microsoft's Network Direct library would take. No provider is ever loaded.
Reading<std::vector<NdProvider>> read_nd_providers(Files& files);

}  // namespace ibmedic
