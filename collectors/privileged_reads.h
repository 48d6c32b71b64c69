#pragma once

#include "collectors/phy/module_eeprom.h"
#include "collectors/readiness/acs.h"
#include "collectors/workloads/open_nodes.h"
#include "host/process/privileged_reader.h"

namespace ibmedic {

// All that `serve` can have read with more rights than it has. The unit in deploy/systemd must give
// the capability that each one needs.
inline constexpr PrivilegedRead privileged_reads[] = {
    read_open_nodes,           // CAP_SYS_PTRACE
    read_module_of_interface,  // CAP_NET_ADMIN
    read_acs_of_bridges,       // CAP_SYS_ADMIN
};

}  // namespace ibmedic
