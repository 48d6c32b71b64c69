#pragma once

#include "cluster/kubernetes/node.h"

namespace ibmedic::kubernetes {

// The node condition InfiniBandHealthy, and the Events that announce its changes.
class HealthCondition {
 public:
  HealthCondition(Api& api, OwnNode& node) : api_(api), node_(node) {}

  Outcome show(const NodeCondition& condition);
  // The summary of the findings as it was last shown. It is empty if there is none.
  std::string summary() const;

 private:
  Json on_node() const;
  std::string message() const;

  Api& api_;
  OwnNode& node_;
  std::string announced_;
};

}  // namespace ibmedic::kubernetes
