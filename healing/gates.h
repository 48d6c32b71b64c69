#pragma once

#include <vector>

#include "healing/policy.h"
#include "host/host.h"

namespace ibmedic {

// The gates that need a look at the node. Each is closed when it cannot tell.
std::vector<Block> closed_node_gates(Host& host, const Plan& plan);

}  // namespace ibmedic
