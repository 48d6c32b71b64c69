#pragma once

#include <vector>

#include "host/linux/descriptor.h"

namespace ibmedic {

// The way from a privileged container with the host's PID namespace to the node itself.
class NodeEntry {
 public:
  Outcome open();
  // Between fork() and exec(). The process leaves the container's cgroup too, and so outlives it.
  bool enter() const;

 private:
  std::vector<Descriptor> namespaces_;
  Strings root_cgroups_;
};

}  // namespace ibmedic
