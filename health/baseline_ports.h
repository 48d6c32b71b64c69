#pragma once

#include "health/node.h"

namespace ibmedic {

// Describes the node's active ports: by the flat keys if they are all alike, and else by a port
// group for each kind. Groups that the config has already are kept, with their figures renewed.
void describe_ports(const Node& node, Expectations& expect);

}  // namespace ibmedic
