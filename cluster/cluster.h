#pragma once

#include <memory>

#include "cluster/node_condition.h"
#include "cluster/settings.h"
#include "healing/coordinator.h"

namespace ibmedic {

class Reporter {
 public:
  virtual ~Reporter() = default;
  // Brings the cluster in line with the node, and writes only what differs.
  virtual Outcome publish(const NodeCondition& condition) = 0;
  // How long the cluster has asked to be left alone.
  virtual Duration asked_rest() const { return 0ms; }
};

// Each is null without a scheduler. Neither talks to it before it is called.
std::unique_ptr<Reporter> make_reporter(const ClusterSettings& settings);
std::unique_ptr<Coordinator> make_coordinator(const ClusterSettings& settings);

std::unique_ptr<Reporter> make_kubernetes_reporter(const ClusterSettings& settings);
std::unique_ptr<Reporter> make_slurm_reporter(const ClusterSettings& settings);
std::unique_ptr<Coordinator> make_kubernetes_coordinator(const ClusterSettings& settings);
std::unique_ptr<Coordinator> make_slurm_coordinator(const ClusterSettings& settings);

// It exists while a finding has this node drained in Slurm, and holds the reason.
std::string slurm_marker_path(const ClusterSettings& settings);

// Between half and one and a half times as long, so that nodes do not act in step.
Duration jittered(Duration length);

}  // namespace ibmedic
