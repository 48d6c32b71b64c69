#pragma once

#include "cli/probe/hosts/messages.h"

namespace ibmedic::probing {

// Pairs the ports of two hosts that are on the same rail. A card that is missing moves the later
// ones up and can rename them, so the slots decide where they agree, then the names, and else the
// order.
std::vector<PortPair> match_rails(const OfferedPorts& leader, const OfferedPorts& follower);

// The other hosts, in the order in which `own` asks them to be its partners. The next one tests the
// way through one switch. One halfway round the list is unlikely to share a fault with either.
std::vector<std::size_t> partners_in_order(std::size_t own, std::size_t host_count);

}  // namespace ibmedic::probing
