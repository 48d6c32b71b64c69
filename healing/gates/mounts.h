#pragma once

#include <string>
#include <vector>

#include "healing/gates/ip_address.h"
#include "host/host.h"

namespace ibmedic {

struct Mount {
  std::string source;
  std::string place;
  std::string type;
  Strings options;

  // GPFS and BeeGFS do not say which transport they use, and are taken to use RDMA.
  bool uses_rdma() const;
  bool is_remote() const;
  // Whether the kubelet made it, so that it goes with its pod.
  bool is_of_pod() const;
  // The addresses of its servers; none when they are not known.
  std::vector<IpAddress> servers() const;
};

// Reads the mounts of the node's PID 1. It fails if there are none.
Result<std::vector<Mount>> read_mounts(Host& host);

}  // namespace ibmedic
