#include "cli/acceptance.h"

#include "agent/monitor.h"
#include "health/acceptance/acceptance.h"

namespace ibmedic {

Assessment look_for_acceptance(const Options& options, const Config& config,
                               const Strings& may_be_unseen) {
  // A stored read can be minutes old, and so miss the load that has just been put on the links.
  auto adjusted = std::make_shared<Config>(config);
  adjusted->collectors.fabric.interval = 1ms;
  adjusted->collectors.phy_interval = 1ms;
  Monitor monitor(source_of(options), std::move(adjusted));
  const auto report = monitor.report(0ms, options.timeout);
  return assess_for_acceptance(report->assessment, report->snapshot, monitor.history().current(),
                               config.health, may_be_unseen);
}

}  // namespace ibmedic
