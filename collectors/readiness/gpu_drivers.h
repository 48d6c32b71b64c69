#pragma once

#include "collectors/driver/module_index.h"
#include "model/gpu.h"

namespace ibmedic {

GpuDriver read_nvidia_driver(Files& files, InstalledModules& installed);
GpuDriver read_amd_driver(Host& host);

}  // namespace ibmedic
