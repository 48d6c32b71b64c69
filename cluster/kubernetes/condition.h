#pragma once

#include "cluster/kubernetes/node.h"

namespace ibmedic::kubernetes {

// Returns the node's condition InfiniBandHealthy, or null.
Json health_condition_of(const Json& node);
Outcome drop_health_condition(OwnNode& node);

// The node condition InfiniBandHealthy, and the Events that announce its changes.
class HealthCondition {
 public:
  HealthCondition(Api& api, OwnNode& node) : api_(api), node_(node) {}

  Outcome show(const NodeCondition& condition);
  // The summary of the findings as it was last shown. It is empty if there is none.
  std::string summary() const;

 private:
  Json on_node() const { return health_condition_of(node_.object()); }
  std::string message() const;

  Api& api_;
  OwnNode& node_;
  std::string announced_;
};

}  // namespace ibmedic::kubernetes
