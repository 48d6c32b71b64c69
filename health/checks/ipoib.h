#pragma once

#include "health/node.h"

namespace ibmedic {

// Whether the interface or a child of it has an address that is not link-local.
Reading<bool> has_address(const Node& node, const IpoibInterface& interface);

// The interfaces that are up and no children. The `ipoib` expectations are about these.
std::vector<const IpoibInterface*> working_parents(const Node& node);

}  // namespace ibmedic
