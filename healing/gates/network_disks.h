#pragma once

#include "healing/gates/ip_address.h"
#include "host/host.h"

namespace ibmedic {

// A block device that is reached over TCP. Those over RDMA are the storage gate's.
struct NetworkDisk {
  std::string description;
  // The addresses at either end; none when they are not known.
  std::vector<IpAddress> addresses;
  // The interface that it is bound to, and its node in /dev, where sysfs tells them.
  std::string interface;
  std::string device;
};

// Reads those of NVMe/TCP, iSCSI, RBD and NBD.
Result<std::vector<NetworkDisk>> read_network_disks(Host& host);

}  // namespace ibmedic
