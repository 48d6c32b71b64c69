#pragma once

#include "healing/gates/gate.h"
#include "healing/gates/memory.h"
#include "healing/policy/policy.h"
#include "healing/system.h"
#include "host/host.h"
#include "model/snapshot.h"

// The gates that need a look at the node. Each opens only on proof.
namespace ibmedic {

// A gate reaches the machine only through `host` and `system`.
struct GateView {
  Host& host;
  System& system;
  const HealingSettings& settings;
  const Plan& plan;
  const Snapshot& snapshot;
  const std::function<Reading<std::vector<Extension>>()>& read_every_extension;
  const std::string& config_file;
  const std::string& rootfs;
  const std::string& state_directory;
  GateMemory& memory;
};

enum class GateScope {
  // Those that no before-step is meant to open.
  before_steps,
  all,
  // Those that can close at any moment, as when a job or an installer starts. They are quick.
  last_look,
};

// Reads the gates that apply to the plan's remedy, open ones included. The caller must keep the
// collectors from opening RDMA devices meanwhile, or they would be taken for a job.
GateReadings read_node_gates(const GateView& view, GateScope scope);

}  // namespace ibmedic
