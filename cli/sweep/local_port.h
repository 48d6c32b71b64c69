#pragma once

#include "cli/sweep/subnet.h"
#include "collectors/fabric/plane_port.h"
#include "model/snapshot.h"

namespace ibmedic::sweep {

// A port of this node from which a subnet can be swept.
struct LocalPort {
  std::string subject;
  std::string device;
  unsigned number = 0;
  std::string guid;
  unsigned pkey_index = 0;
  bool is_active = false;
  std::optional<Plane> plane;
};

// Gives the InfiniBand ports that have a link, the active ones first, or why there is none.
// `wanted` may name a device or a port.
Result<std::vector<LocalPort>> find_local_ports(const Snapshot& snapshot,
                                                const std::string& wanted);

Result<std::unique_ptr<MadPort>> open_local_port(Host& host, const LocalPort& port);

// The subjects of the ports that a whole walk did not come to.
Strings ports_elsewhere(const std::vector<LocalPort>& ports, const Subnet& subnet);

}  // namespace ibmedic::sweep
