#pragma once

#include <optional>

#include "healing/gates/gates.h"
#include "healing/gates/mounts.h"
#include "healing/gates/processes.h"
#include "healing/gates/routes.h"

namespace ibmedic {

// One look at the node. What several gates need is read once, when the first of them asks.
class GateLook {
 public:
  explicit GateLook(const GateView& given) : view(given) {}

  const Result<NodeProcesses>& processes() {
    return processes_ ? *processes_ : processes_.emplace(read_processes(view.host));
  }
  const Result<std::vector<Mount>>& mounts() {
    return mounts_ ? *mounts_ : mounts_.emplace(read_mounts(view.host));
  }
  RoutesOverCards& routes() { return routes_ ? *routes_ : routes_.emplace(view.host); }

  const GateView& view;

 private:
  std::optional<Result<NodeProcesses>> processes_;
  std::optional<Result<std::vector<Mount>>> mounts_;
  std::optional<RoutesOverCards> routes_;
};

// An error, even that something is absent, means that the gate cannot tell.
using NodeGate = Result<GateAnswer>(GateLook& look);

inline GateAnswer accepted_risk() { return GateAnswer::open("healing.allow accepts the risk"); }

}  // namespace ibmedic
