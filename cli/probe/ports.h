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
};

// The named ports or devices. With none named: the judged ports that are active or should be, and
// on a node that has no judged port, those of any link layer.
Result<std::vector<ProbedPort>> choose_ports(Host& host, const Report& report,
                                             const Strings& names);

}  // namespace ibmedic
