#pragma once

#include "cli/probe/hosts/outliers.h"
#include "cli/probe/hosts/roster.h"

namespace ibmedic::probing {

struct HostsTask {
  Roster roster;
  std::optional<HttpAddress> listen;
  Duration wait{};
  PassMarks marks;
  double tolerance_percent = default_tolerance_percent;
  Result<std::vector<ProbedPort>> ports;  // or why this host takes no part
  // It is asked before each test, since a job can start while the hosts wait for each other.
  std::function<Outcome()> check_idle;
};

// Runs this host's part of `probe --hosts`. An error says why it took none.
Result<HostsVerdict> probe_with_hosts(HostsTask task);

}  // namespace ibmedic::probing
