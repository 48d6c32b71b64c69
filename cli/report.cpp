#include "agent/cluster_link.h"
#include "cli/command.h"

namespace ibmedic {

RunCommand report_command(Flags& flags) {
  const auto is_prolog = std::make_shared<bool>();
  flags.add_switch(
      "--prolog", *is_prolog,
      "A job's prolog is failing: drain at once, until the critical findings are gone");
  return [is_prolog](const Options& options, const SharedConfig& config) {
    if (config->cluster.scheduler == Scheduler::none)
      return refuse(invalid("cluster.scheduler is not set"), exit_bad_usage);
    const Outcome told = report_to_cluster(options, *config, *is_prolog);
    return told ? 0 : refuse(told.error());
  };
}

}  // namespace ibmedic
