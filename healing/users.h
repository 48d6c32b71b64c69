#pragma once

#include <string>
#include <vector>

#include "host/host.h"

namespace ibmedic {

// A process that has something under /dev/infiniband open.
struct RdmaUser {
  std::string id;
  std::string name;  // the kernel keeps its first 15 bytes
  bool uses_verbs = false;
};

// Fails if any process cannot be looked at.
Result<std::vector<RdmaUser>> rdma_users(Host& host);
std::string to_text(const std::vector<RdmaUser>& users);

}  // namespace ibmedic
