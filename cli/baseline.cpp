#include "health/baseline.h"

#include "agent/build_info.h"
#include "agent/monitor.h"
#include "agent/text/verdict_text.h"
#include "cli/command.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

int run_baseline(const Options& options, const SharedConfig& config) {
  const auto report = Monitor(source_of(options), config).report(0ms, options.timeout);
  if (report->assessment.status != Status::ok)
    print_error("ibmedic: this node is a poor model for others. " + headline(report->assessment) +
                "\n");
  const History none;
  const Node node(report->snapshot, none, config->health, {});
  return conclude("# A node as ibmedic " + std::string(program_version()) +
                  " found it. Take out what may differ.\n" + to_text(baseline_of(node)));
}

}  // namespace

RunCommand baseline_command(Flags& /*flags*/) { return run_baseline; }

}  // namespace ibmedic
