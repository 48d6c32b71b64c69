#include "healing/gates.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// A process that has ended meanwhile is absent, and no obstacle.
Result<bool> holds_rdma_device(Host& host, const std::string& directory) {
  const auto descriptors = host.list(directory + "/fd");
  if (descriptors.failed()) return descriptors.error();
  for (const std::string& descriptor : descriptors.or_empty()) {
    const auto target = host.read_link(join({directory, "fd", descriptor}, "/"));
    if (target.failed()) return target.error();
    if (target.or_empty().starts_with("/dev/infiniband/")) return true;
  }
  return false;
}

Result<Strings> rdma_users(Host& host) {
  const auto entries = host.list("/proc");
  if (entries.failed()) return entries.error();
  Strings users;
  for (const std::string& id : entries.or_empty()) {
    if (!all_digits(id)) continue;
    const auto holds = holds_rdma_device(host, "/proc/" + id);
    if (!holds) return holds.error();
    if (*holds) {
      users.push_back(fmt::format(
          "{} ({})", printable(trim(host.read("/proc/" + id + "/comm").or_empty())), id));
    }
  }
  return users;
}

}  // namespace

std::vector<Block> closed_node_gates(Host& host, const Plan& plan) {
  if (!plan.remedy.disruptive) return {};
  const auto users = rdma_users(host);
  if (!users) return {{"busy", "cannot tell who uses RDMA: " + users.error().message}};
  if (!users->empty()) return {{"busy", printable("RDMA is in use by " + join(*users, ", "), 512)}};
  return {};
}

}  // namespace ibmedic
