#pragma once

#include "health/node.h"

namespace ibmedic {

// Says which ports are not judged as a person might think, and which entries of the port groups
// match nothing.
Strings notes_on_ports(const Node& node);

}  // namespace ibmedic
