#include "cli/probe/probe.h"

#include <fmt/core.h>

#include "base/json.h"
#include "cli/tasks.h"
#include "collectors/workers.h"

namespace ibmedic {
namespace {

constexpr Duration port_limit = 30s;
constexpr std::uint64_t peer_port_limit = 256;

using Pending = std::future<Result<Measurement>>;

Result<Pending> start_end(const ProbedPort& port, Role role, const SharedStream& stream) {
  auto pending = start_task<Result<Measurement>>([=] {
    return run_exchange(role, *stream, port.subject, port.settings.then(open_rc_queue), port.pkey);
  });
  // A lack of threads is no fault of RDMA.
  if (!pending) return invalid(pending.error().message);
  return pending;
}

bool ends_by(const Pending& pending, Deadline deadline) {
  return pending.wait_until(deadline) == std::future_status::ready;
}

Error hung() {
  return failure("the driver has not returned within " + format_duration(port_limit));
}

Result<Measurement> probe_own_port(const ProbedPort& port) {
  if (const Outcome allowed = check_partitions(port.pkey, port.pkey); !allowed)
    return allowed.error();
  const auto ends = make_stream_pair();
  if (!ends) return ends.error();
  const Deadline deadline = std::chrono::steady_clock::now() + port_limit;
  const auto follower = start_end(port, Role::follower, ends->second);
  if (!follower) return follower.error();
  const auto measured = probe_port(port, Role::leader, ends->first);
  return ends_by(*follower, deadline) ? measured : hung();
}

}  // namespace

ProbeResults probe_in_loopback(const std::vector<ProbedPort>& ports) {
  ProbeResults results;
  for (const ProbedPort& port : ports) results.push_back({port, probe_own_port(port)});
  return results;
}

Result<Measurement> probe_port(const ProbedPort& port, Role role, const SharedStream& stream) {
  auto pending = start_end(port, role, stream);
  // Without a queue the exchange calls no driver. It tells the other end, and keeps the two in
  // step.
  if (!pending) return run_exchange(role, *stream, port.subject, pending.error());
  return ends_by(*pending, std::chrono::steady_clock::now() + port_limit) ? pending->get() : hung();
}

bool has_hung(const Result<Measurement>& measured) {
  return !measured && measured.error() == hung();
}

bool ends_stream(const Result<Measurement>& measured) {
  return has_hung(measured) || (!measured && measured.error().cause == Cause::timed_out);
}

Result<ProbeResults> probe_with_peer(const std::vector<ProbedPort>& ports, Role role,
                                     const SharedStream& stream) {
  stream->send(Json::object({{"ports", std::uint64_t{ports.size()}}}).dump());
  const auto greeting = stream->receive(10s);
  if (!greeting) return greeting.error();
  const auto theirs = Json::parse(*greeting).or_empty()["ports"].count().value_or(0);
  if (theirs == 0 || theirs > peer_port_limit)
    return invalid("the other end is no `ibmedic probe`");

  ProbeResults results;
  for (std::size_t index = 0; index < std::max<std::size_t>(ports.size(), theirs); ++index) {
    const ProbedPort& port = ports[index % ports.size()];
    results.push_back({port, probe_port(port, role, stream)});
    if (ends_stream(results.back().measured)) {
      for (++index; index < ports.size(); ++index)
        results.push_back({ports[index], invalid("the test ended before this port's turn")});
      break;
    }
  }
  return results;
}

Assessment judge_probe(const ProbeResults& results, const PassMarks& marks) {
  Verdict verdict;
  verdict.applies();
  for (const auto& [port, measured] : results) {
    const auto falls_short = [&, &port = port](const std::string& observed,
                                               const std::string& expected) {
      verdict.report({.subject = port.subject,
                      .observed = observed,
                      .expected = expected,
                      .message = fmt::format("RDMA on {} is slow: {}.", port.link, observed),
                      .advice =
                          "Run `ibmedic status` for the link's rate and the card's PCIe link, "
                          "and see that nothing else keeps the CPUs busy.",
                      .at_most = Severity::warning});
    };
    if (measured) {
      if (marks.least_gbps && measured->gbps < *marks.least_gbps)
        falls_short(fmt::format("{:.3g} Gb/s", measured->gbps),
                    fmt::format("at least {:g} Gb/s (--min-gbps)", *marks.least_gbps));
      if (marks.most_microseconds && measured->latency_microseconds > *marks.most_microseconds)
        falls_short(fmt::format("a latency of {:.2f} us", measured->latency_microseconds),
                    fmt::format("at most {:g} us (--max-latency-us)", *marks.most_microseconds));
    } else if (measured.error().cause != Cause::failed) {
      verdict.blind(port.subject + ": " + measured.error().message);
    } else {
      verdict.report(
          {.subject = port.subject,
           .observed = measured.error().message,
           .expected = "data written and read back unchanged",
           .message =
               fmt::format("RDMA does not work on {}: {}.", port.link, measured.error().message),
           .advice = "Run `ibmedic status` for the cause, on both nodes if there are two."});
    }
  }
  Assessment assessment;
  verdict.add_to(assessment, "probe", Severity::critical, false);
  return assessment;
}

}  // namespace ibmedic
