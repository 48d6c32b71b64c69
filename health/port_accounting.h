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
    Severity at_most = Severity::critical;
  };
  // Expected ports that nothing else accounts for.
  struct Shortage {
    const Pool* pool;
    int wanted;
    int lacking;
  };

  std::vector<Blamed> down;
  std::vector<Blamed> wrong_layer;
  std::vector<const PortRecord*> vanished;  // one for each card that has left the bus
  // Other makers' cards that would make up a count if they had their RDMA driver.
  std::vector<const PciFunction*> driverless;
  std::vector<Shortage> shortages;
  // The management ports that `expect.ports` is taken to include.
  int counted_management_ports = 0;
  Strings notes;
};

const PortAccounting& account_for_ports(const Node& node);

}  // namespace ibmedic
