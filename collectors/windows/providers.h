#pragma once

#include "collectors/files.h"
#include "model/windows.h"

namespace ibmedic {

// Lists the Winsock providers that Microsoft's Network Direct library would accept. It never loads
// one.
Reading<std::vector<NdProvider>> read_nd_providers(Files& files);

}  // namespace ibmedic
