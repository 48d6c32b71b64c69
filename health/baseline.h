#pragma once

#include "health/node.h"

namespace ibmedic {

// Expectations that this node meets as it is. What differs between its ports is left open.
Expectations baseline_of(const Node& node);

}  // namespace ibmedic
