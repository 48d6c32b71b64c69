#include "cluster/client.h"

#include <fmt/core.h>

#include <random>

namespace ibmedic {

std::unique_ptr<SchedulerClient> make_scheduler_client(const ClusterSettings& settings) {
  if (settings.scheduler == Scheduler::none) return nullptr;
  return settings.scheduler == Scheduler::slurm ? make_slurm_client(settings)
                                                : make_kubernetes_client(settings);
}

Duration jittered(Duration length) {
  std::random_device entropy;
  return std::chrono::round<Duration>(length * std::uniform_real_distribution(0.5, 1.5)(entropy));
}

std::string some_of(Strings names) {
  constexpr std::size_t shown = 5;
  const std::size_t more = names.size() - std::min(names.size(), shown);
  names.resize(names.size() - more);
  // The names come from a server or a state file and may be printed on a terminal, so control
  // characters must not get through.
  for (std::string& name : names) name = printable(name, 1024);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace ibmedic
