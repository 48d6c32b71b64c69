#include "exporter/cli/commands.h"

#include "exporter/loop/monitor.h"
#include "exporter/loop/report_log.h"
#include "exporter/metrics/metrics.h"
#include "host/self.h"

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
  Monitor monitor(origin_of(options), config);
  const auto report = monitor.report(0ms, options.timeout);
  ReportLog().log_problems(report->snapshot);
  const std::string text =
      render_metrics(*report, {.node_exporter_names = options.node_exporter_names});
  if (options.output_file.empty() || options.output_file == "-") return conclude(text);
  const Outcome written =
      replace_file(options.output_file, text, Audience::everyone, Durability::cached);
  return written ? 0 : refuse(written.error());
}

int run_config(const Options& /*options*/, const SharedConfig& config) {
  return conclude(to_text(*config));
}

}  // namespace ibmedic
