#pragma once

#include <optional>

#include "cli/probe/exchange.h"
#include "cli/probe/ports.h"

namespace ibmedic {

struct PortResult {
  ProbedPort port;
  Result<Measurement> measured;
};
using ProbeResults = std::vector<PortResult>;

// Tests one port after the other. Each test ends in bounded time, even if its driver hangs.
ProbeResults probe_in_loopback(const std::vector<ProbedPort>& ports);
// Runs this end of one test with another node.
Result<Measurement> probe_port(const ProbedPort& port, Role role, const SharedStream& stream);
// Whether the test's thread is stuck in the driver.
bool has_hung(const Result<Measurement>& measured);
// No further port can be tested over a stream that a stuck thread still holds, or whose other end
// has stopped answering.
bool ends_stream(const Result<Measurement>& measured);

// This node's first port is tested against the other node's first, and so on. The node with fewer
// ports starts again from its first.
Result<ProbeResults> probe_with_peer(const std::vector<ProbedPort>& ports, Role role,
                                     const SharedStream& stream);

struct PassMarks {
  std::optional<double> least_gbps;
  std::optional<double> most_microseconds;
};
Assessment judge_probe(const ProbeResults& results, const PassMarks& marks);

}  // namespace ibmedic
