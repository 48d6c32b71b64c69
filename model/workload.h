#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace ibmedic {

struct Snapshot;

// The jobs, pods and processes that hold the device, such as "4711" or "ml/train-0".
Strings workloads_on(const Snapshot& snapshot, std::string_view device);

}  // namespace ibmedic
