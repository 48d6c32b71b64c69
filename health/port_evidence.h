#pragma once

#include <vector>

#include "health/port_accounting.h"

// What the node itself shows about the ports that are down, whatever the config says.
namespace ibmedic {

bool is_down(const SeenPort& seen);
// Whether it is down, and has been up before.
bool has_fallen(const SeenPort& seen);
// Whether a port that is down has had a LID or traffic since its driver was loaded.
bool shows_use(const SeenPort& seen);

// The ports that have never been seen up, and that like ports say should be.
std::vector<PortAccounting::Blamed> suspects_by_like_ports(const Node& node);

}  // namespace ibmedic
