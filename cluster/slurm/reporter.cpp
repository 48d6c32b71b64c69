#include <fmt/core.h>

#include "cluster/cluster.h"
#include "cluster/slurm/drain_marker.h"
#include "cluster/slurm/scontrol.h"

namespace ibmedic {
namespace {

class SlurmReporter : public Reporter {
 public:
  explicit SlurmReporter(const ClusterSettings& settings)
      : settings_(settings), scontrol_(settings), marker_(drain_marker_file(settings)) {}

  Outcome publish(const NodeCondition& condition) override {
    if (!condition.keeps_jobs_off) return done;
    const auto node = scontrol_.own_node();
    if (!node) return node.error();
    const bool is_drained_for_fault = node->reason.starts_with(slurm_reason::fault);
    if (!*condition.keeps_jobs_off) {
      const Outcome resumed = is_drained_for_fault ? scontrol_.resume() : done;
      return resumed ? marker_.remove() : resumed;
    }
    // A node that is drained for another reason is left as it is. If a repair drained it, the
    // repair puts the marker's reason in place when it ends.
    const std::string reason = printable(std::string(slurm_reason::fault) + condition.summary, 200);
    marker_.save({reason});
    if (!node->reason.empty()) return is_drained_for_fault ? scontrol_.drain(reason) : done;

    Outcome outcome = check_cap().then([&](auto /*has room*/) { return scontrol_.drain(reason); });
    // The limit is checked again, because another node may have taken the last place at the same
    // moment.
    if (outcome && !(outcome = check_cap())) scontrol_.resume();
    return outcome;
  }

 private:
  Outcome check_cap() const {
    return scontrol_.all_nodes().then([&](const std::vector<SlurmNode>& nodes) -> Outcome {
      const auto others = std::count_if(nodes.begin(), nodes.end(), [&](const SlurmNode& node) {
        return node.name != settings_.node_name && node.reason.starts_with(slurm_reason::fault);
      });
      if (others < settings_.max_excluded) return done;
      return failure(fmt::format("the node is not drained, since {} are (cluster.max_excluded)",
                                 settings_.max_excluded));
    });
  }

  ClusterSettings settings_;
  Scontrol scontrol_;
  StateFile<DrainMarker> marker_;
};

}  // namespace

std::unique_ptr<Reporter> make_slurm_reporter(const ClusterSettings& settings) {
  return std::make_unique<SlurmReporter>(settings);
}

}  // namespace ibmedic
