#include "cluster/cluster.h"

#include <random>

namespace ibmedic {

std::unique_ptr<Reporter> make_reporter(const ClusterSettings& settings) {
  if (settings.scheduler == Scheduler::none) return nullptr;
  return settings.scheduler == Scheduler::slurm ? make_slurm_reporter(settings)
                                                : make_kubernetes_reporter(settings);
}

std::unique_ptr<Coordinator> make_coordinator(const ClusterSettings& settings) {
  if (settings.scheduler == Scheduler::none) return nullptr;
  return settings.scheduler == Scheduler::slurm ? make_slurm_coordinator(settings)
                                                : make_kubernetes_coordinator(settings);
}

std::string slurm_marker_path(const ClusterSettings& settings) {
  return settings.state_directory + "/slurm-drain.json";
}

Duration jittered(Duration length) {
  std::random_device dice;
  return std::chrono::round<Duration>(length * std::uniform_real_distribution(0.5, 1.5)(dice));
}

}  // namespace ibmedic
