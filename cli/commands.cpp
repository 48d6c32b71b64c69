#include "cli/commands.h"

#include "agent/cluster_publisher.h"
#include "agent/monitor.h"
#include "agent/report_log.h"
#include "exporter/metrics/metrics.h"
#include "host/process/self.h"

namespace ibmedic {

int refuse(const Error& error, int exit_code) {
  print_error("ibmedic: " + printable(error.message, attribute_limit) + "\n");
  return exit_code;
}

int conclude(const Result<std::string>& text) {
  const Outcome printed = text.then(print);
  return printed ? 0 : refuse(printed.error());
}

int run_metrics(const Options& options, const SharedConfig& config) {
  Monitor monitor(source_of(options), config);
  const auto report = monitor.report(0ms, options.timeout);
  ReportLog().log_problems(report->snapshot);
  const std::string text =
      render_metrics(*report, {.node_exporter_names = options.node_exporter_names});
  if (options.output_file.empty() || options.output_file == "-") return conclude(text);
  const Outcome written =
      replace_file(options.output_file, text, Audience::everyone, Durability::cached);
  return written ? 0 : refuse(written.error());
}

int run_report(const Options& options, const SharedConfig& config) {
  const auto reporter = make_reporter(config->cluster);
  if (!reporter) return refuse(invalid("cluster.scheduler is not set"), exit_bad_usage);
  const auto report = Monitor(source_of(options), config).report(0ms, options.timeout);
  // Of two that overlap, the older verdict could be told last.
  const auto alone = lock_file(options.state_directory + "/report.lock", 0ms);
  if (!alone && alone.error().cause == Cause::timed_out) return refuse(alone.error());
  ConditionHistory memory;
  const auto condition = follow_condition(config->cluster, node_view_of(*report), memory);
  const Outcome told = condition ? reporter->publish(*condition) : done;
  return told ? 0 : refuse(told.error());
}

int run_config(const Options& /*options*/, const SharedConfig& config) {
  return conclude(to_text(*config));
}

}  // namespace ibmedic
