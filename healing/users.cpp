#include "healing/users.h"

namespace ibmedic {
namespace {

// A process that has ended meanwhile is absent, and no obstacle.
Result<Strings> rdma_nodes_of(Host& host, const std::string& directory) {
  const auto descriptors = host.list(directory + "/fd");
  if (descriptors.failed()) return descriptors.error();
  Strings nodes;
  for (const std::string& descriptor : descriptors.or_empty()) {
    const auto target = host.read_link(join({directory, "fd", descriptor}, "/"));
    if (target.failed()) return target.error();
    if (has_text(target.or_empty(), "/dev/infiniband/")) nodes.emplace_back(base_name(*target));
  }
  return nodes;
}

}  // namespace

Result<std::vector<RdmaUser>> rdma_users(Host& host) {
  const auto entries = host.list("/proc");
  if (entries.failed()) return entries.error();
  std::vector<RdmaUser> users;
  for (const std::string& id : entries.or_empty()) {
    if (!all_digits(id)) continue;
    const auto nodes = rdma_nodes_of(host, "/proc/" + id);
    if (!nodes) return nodes.error();
    if (nodes->empty()) continue;
    users.push_back({id, printable(trim(host.read("/proc/" + id + "/comm").or_empty())),
                     std::any_of(nodes->begin(), nodes->end(), [](const std::string& node) {
                       return node.starts_with("uverbs");
                     })});
  }
  return users;
}

std::string to_text(const std::vector<RdmaUser>& users) {
  Strings names;
  for (const RdmaUser& user : users) names.push_back(user.name + " (" + user.id + ")");
  return printable(join(names, ", "), 400);
}

}  // namespace ibmedic
