#pragma once

#include <vector>

#include "host/linux/descriptor.h"

namespace ibmedic {

// Moves a child from a privileged container that shares the host's PID namespace into the
// namespaces of the node itself.
class NodeEntry {
 public:
  Outcome open();
  // Call it between fork() and exec(). The process leaves the container's cgroup too, so it
  // outlives the container.
  bool enter() const;

 private:
  std::vector<Descriptor> namespaces_;
  Strings root_cgroups_;
};

}  // namespace ibmedic
