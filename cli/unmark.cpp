#include "cluster/kubernetes/unmark.h"

#include <fmt/core.h>

#include "cli/command.h"

namespace ibmedic {
namespace {

int run_unmark(const ClusterSettings& settings) {
  if (settings.scheduler == Scheduler::slurm)
    return refuse(invalid("`unmark` is for Kubernetes; in Slurm, resume the nodes of `sinfo -R`"),
                  exit_bad_usage);
  int exit_code = 0;
  bool has_found_marks = false;
  const auto tell = [&](const kubernetes::UnmarkedNode& node) {
    has_found_marks = true;
    std::string text;
    if (!node.removed.empty())
      text += fmt::format("{}: removed {}\n", node.name, join(node.removed, ", "));
    if (!node.kept_cordon.empty())
      text += fmt::format("{}: stays cordoned, since {}\n", node.name, node.kept_cordon);
    if (conclude(text) != 0) exit_code = exit_failure;
    if (!node.outcome) exit_code = refuse(node.outcome.error().within(node.name));
  };
  const Outcome listed =
      kubernetes::unmark_nodes(settings, kubernetes::https_transport(settings.kubernetes), tell);
  if (!listed) return refuse(listed.error());
  return has_found_marks ? exit_code : conclude(std::string("No node has a mark of ibmedic's.\n"));
}

}  // namespace

RunCommand unmark_command(Flags& /*flags*/) {
  return [](const Options& /*options*/, const SharedConfig& config) {
    return run_unmark(config->cluster);
  };
}

}  // namespace ibmedic
