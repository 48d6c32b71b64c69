#pragma once

#include "agent/report.h"
#include "host/host.h"
#include "host/rdma/verbs.h"

namespace ibmedic {

struct ProbedPort {
  std::string subject;
  std::string link;             // with the far end, where that is known
  Result<RcSettings> settings;  // an error for a port that cannot carry traffic
  unsigned pkey = 0;            // the P_Key that the settings select; 0 if it is not known
  std::string slot;             // its PCI address and number, where it has such an address
};

// Returns the named ports, and the ports of the named devices. With no names, it returns the judged
// ports that are active or should be. On a node without a judged port, ports of any link layer are
// taken.
Result<std::vector<ProbedPort>> choose_ports(Host& host, const Report& report,
                                             const Strings& names);

}  // namespace ibmedic
