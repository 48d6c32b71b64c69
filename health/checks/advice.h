#pragma once

#include <string>

#include "health/node.h"

namespace ibmedic {

// What the kernel has logged that explains why the port is down, as words that can follow a colon.
// It is empty if there is nothing.
std::string logged_reason_for_down(const Node& node, const SeenPort& seen);
std::string advice_for_down(const Node& node, const SeenPort& seen);
std::string advice_for_unbound(const Node& node, const PciFunction& card);

}  // namespace ibmedic
