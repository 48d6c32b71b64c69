#pragma once

#include "health/node.h"

namespace ibmedic {

// Whether the interface or a child of it has an address that is not link-local.
Reading<bool> has_address(const Node& node, const IpoibInterface& interface);

// Returns the interfaces that are up and are not child interfaces. The `ipoib` expectations apply
// to these.
std::vector<const IpoibInterface*> working_parents(const Node& node);

}  // namespace ibmedic
