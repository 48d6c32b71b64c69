#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/host.h"

namespace ibmedic {

// A process of the node, with those of its open files that matter to a repair.
struct NodeProcess {
  std::string id;
  std::string name;    // the kernel keeps its first 15 bytes
  Strings rdma_nodes;  // "uverbs0"; on Windows, libraries
  bool holds_package_lock = false;

  bool holds(std::string_view kind) const;
  bool is_among(const Strings& names) const;
  // Whether it is one of rdma-core's own daemons, which keep a device open on an idle node too.
  bool is_stack_daemon() const { return name == "ibacm" || name == "srp_daemon"; }
};
using NodeProcesses = std::vector<NodeProcess>;

// Fails if any process cannot be looked at, or if process 1 is not among them.
Result<NodeProcesses> read_processes(Host& host);

// "train.py (4711), orted (4712)" for those that match; empty if none does.
std::string names_of(const NodeProcesses& processes,
                     const std::function<bool(const NodeProcess&)>& matches);

}  // namespace ibmedic
