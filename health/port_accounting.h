#pragma once

#include <string>
#include <vector>

#include "health/node.h"

namespace ibmedic {

// Gives each port that should be up, but is not, exactly one cause, so that four checks do not all
// report it. A port that nothing expects to be up is a spare, and is in no list.
struct PortAccounting {
  struct Blamed {
    const SeenPort* port;
    // This says why the port should be up.
    std::string evidence;
  };

  std::vector<Blamed> down;
  std::vector<Blamed> wrong_layer;
  std::vector<const PortRecord*> vanished;  // one for each card that has left the bus
  int unexplained = 0;                      // expected ports that nothing above accounts for
};

PortAccounting account_for_ports(const Node& node);

}  // namespace ibmedic
