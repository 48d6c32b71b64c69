#pragma once

#include "cluster/kubernetes/transport.h"

// After an uninstall no pod is left to take back what it wrote on its node.
namespace ibmedic::kubernetes {

struct UnmarkedNode {
  std::string name;
  Strings removed;          // such as "the taint"
  std::string kept_cordon;  // why our cordon stays; empty if it does not
  Outcome outcome = done;
};

// Takes our taint, condition, cordon and annotations off every node, and tells of each node that
// had one. A cordon stays where a repair has begun and has not been verified.
Outcome unmark_nodes(const ClusterSettings& settings, const Transport& transport,
                     const std::function<void(const UnmarkedNode&)>& tell);

}  // namespace ibmedic::kubernetes
