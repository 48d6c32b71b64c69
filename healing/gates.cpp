#include "healing/gates.h"

#include "healing/users.h"

namespace ibmedic {

std::vector<Block> closed_node_gates(Host& host, const Plan& plan) {
  if (!plan.remedy.disruptive) return {};
  const auto users = rdma_users(host);
  if (!users) return {{"busy", "cannot tell who uses RDMA: " + users.error().message}};
  if (!users->empty()) return {{"busy", "RDMA is in use by " + to_text(*users)}};
  return {};
}

}  // namespace ibmedic
