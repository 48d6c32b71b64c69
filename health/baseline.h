#pragma once

#include "health/node.h"

namespace ibmedic {

// Returns expectations that this node meets as it is. Whatever differs between its ports is left
// unset.
Expectations baseline_of(const Node& node);

}  // namespace ibmedic
