#pragma once

#include <span>
#include <vector>

#include "healing/gates/processes.h"
#include "healing/policy/policy.h"
#include "model/snapshot.h"

// The gates that need a look at the node. Each is closed when it cannot tell.
namespace ibmedic {

struct GateView {
  Host& host;
  const HealingSettings& settings;
  const Plan& plan;
  const Snapshot& snapshot;
  const Reading<std::vector<Extension>>& every_extension;
  const std::string& config_file;
  const std::string& rootfs;
  const std::string& state_directory;
  Result<NodeProcesses> processes;
};

struct Gate {
  enum class For { every_remedy, disruptive, idle_node };

  std::string_view reason;
  For applies_to;
  // Why it is closed; empty if it is open.
  Result<std::string> (*look)(const GateView& view);
  Result<std::string> (*look_on_windows)(const GateView& view) = look;
};

// The gates for an idle node can be left out, for the time before the before-steps that may open
// them.
std::vector<Block> closed_node_gates(const GateView& view, bool with_idle_gates);
Strings node_gates_of(const Remedy& remedy);
bool is_idle_gate(std::string_view reason);
bool may_open_by_draining(std::string_view reason);

}  // namespace ibmedic
