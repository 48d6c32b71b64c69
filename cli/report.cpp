#include "agent/cluster_publisher.h"
#include "agent/monitor.h"
#include "cli/command.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

int run_report(const Options& options, const SharedConfig& config) {
  const auto reporter = make_reporter(config->cluster);
  if (!reporter) return refuse(invalid("cluster.scheduler is not set"), exit_bad_usage);
  const auto report = Monitor(source_of(options), config).report(0ms, options.timeout);
  // Only one runs at a time, or an older verdict could overwrite a newer one.
  const auto alone = lock_file(options.state_directory + "/report.lock", 0ms);
  if (!alone && alone.error().cause == Cause::timed_out) return refuse(alone.error());
  ConditionHistory memory;
  const auto condition = follow_condition(config->cluster, node_view_of(*report), memory);
  const Outcome told = condition ? reporter->publish(*condition) : done;
  return told ? 0 : refuse(told.error());
}

}  // namespace

RunCommand report_command(Flags& /*flags*/) { return run_report; }

}  // namespace ibmedic
