#pragma once

#include <string>
#include <vector>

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
  // The IPv4 addresses of its servers; none when they are not known.
  std::vector<std::uint32_t> servers() const;
};

// Reads the mounts of the node's PID 1. If it has no mount table, the list is empty.
Result<std::vector<Mount>> read_mounts(Host& host);

}  // namespace ibmedic
