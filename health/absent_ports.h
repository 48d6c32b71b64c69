#pragma once

#include <optional>
#include <vector>

#include "health/port_count.h"

namespace ibmedic {

// A port that cannot be looked at, because its card hangs, has no RDMA device, is lent to a pod or
// has left the bus. It is not missing from a count: the card is sound, or has a finding of its own.
struct AbsentPort {
  const Pool* pool = nullptr;  // null where too little is known of the card
  std::optional<PortKind> kind;
  const PortRecord* vanished = nullptr;  // set if the card has left the bus
};

std::vector<AbsentPort> absent_ports(const Node& node);

}  // namespace ibmedic
