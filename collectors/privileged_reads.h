#pragma once

#include "collectors/workloads/open_nodes.h"
#include "host/process/privileged_reader.h"

namespace ibmedic {

// All that `serve` can have read with more rights than it has. The unit in deploy/systemd must give
// the capability that each one needs.
inline constexpr PrivilegedRead privileged_reads[] = {
    read_open_nodes,  // CAP_SYS_PTRACE
};

}  // namespace ibmedic
