#pragma once

#include "cli/sweep/asker.h"

namespace ibmedic::sweep {

// A subnet has this many unicast LIDs.
constexpr std::size_t node_limit = 49151;
constexpr std::size_t port_limit = 1'000'000;

// Finds the nodes and their links by directed routes, which need no subnet manager. It fails only
// if the local port cannot be asked or has no link.
Result<Subnet> walk_subnet(Asker& asker, unsigned own_port);

}  // namespace ibmedic::sweep
