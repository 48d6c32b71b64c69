#pragma once

#include <string>

#include "health/node.h"

namespace ibmedic {

std::string advice_for_down(const Node& node, const SeenPort& seen);
std::string advice_for_unbound(const Node& node, const PciFunction& card);

}  // namespace ibmedic
