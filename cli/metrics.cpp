#include "exporter/metrics/metrics.h"

#include "agent/monitor.h"
#include "agent/report_log.h"
#include "cli/command.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

struct MetricsFlags {
  std::string output_file;
};

int run_metrics(const MetricsFlags& own, const Options& options, const SharedConfig& config) {
  Monitor monitor(source_of(options), config);
  const auto report = monitor.report(0ms, options.timeout);
  ReportLog().log_problems(report->snapshot);
  const std::string text =
      render_metrics(*report, {.node_exporter_names = options.node_exporter_names});
  if (own.output_file.empty() || own.output_file == "-") return conclude(text);
  const Outcome written =
      replace_file(own.output_file, text, Audience::everyone, Durability::cached);
  return written ? 0 : refuse(written.error());
}

}  // namespace

RunCommand metrics_command(Flags& flags) {
  const auto own = std::make_shared<MetricsFlags>();
  flags.add_text("--output", "FILE", own->output_file,
                 "Replace this file, atomically, in place of printing");
  return [own](const Options& options, const SharedConfig& config) {
    return run_metrics(*own, options, config);
  };
}

}  // namespace ibmedic
