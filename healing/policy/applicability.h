#pragma once

#include <optional>
#include <string>

#include "healing/settings.h"

namespace ibmedic {

// What decides whether a remedy suits this node at all.
struct NodeFacts {
  std::string driver_owner = "host";
  bool is_network_direct = false;
  bool lacks_card = false;
  bool has_working_port = false;
  bool is_windows = false;
};

// Returns why the remedy cannot help on this node, or nothing if it may. It has no side effects.
std::optional<std::string> why_inapplicable(const HealingSettings& settings, const Remedy& remedy,
                                            const NodeFacts& node);

}  // namespace ibmedic
