#pragma once

#include <memory>

#include "cluster/node_condition.h"
#include "cluster/settings.h"
#include "healing/coordinator.h"

namespace ibmedic {

class Reporter {
 public:
  virtual ~Reporter() = default;
  // Tells the scheduler the node's condition. It writes only what differs from what the scheduler
  // already has.
  virtual Outcome publish(const NodeCondition& condition) = 0;
  // How long the scheduler has asked us to wait before the next request, as with HTTP's
  // Retry-After.
  virtual Duration asked_rest() const { return 0ms; }
};

// Both return null when no scheduler is configured. Making one sends nothing to the scheduler.
std::unique_ptr<Reporter> make_reporter(const ClusterSettings& settings);
std::unique_ptr<Coordinator> make_coordinator(const ClusterSettings& settings);

std::unique_ptr<Reporter> make_kubernetes_reporter(const ClusterSettings& settings);
std::unique_ptr<Reporter> make_slurm_reporter(const ClusterSettings& settings);
std::unique_ptr<Coordinator> make_kubernetes_coordinator(const ClusterSettings& settings);
std::unique_ptr<Coordinator> make_slurm_coordinator(const ClusterSettings& settings);

// This file exists while a finding keeps the node drained in Slurm, and holds the drain's reason.
std::string slurm_marker_path(const ClusterSettings& settings);

// Returns a random time between 0.5 and 1.5 times `length`, so that nodes do not all act at once.
Duration jittered(Duration length);

}  // namespace ibmedic
