// Whether connections through a port fail although its own link is sound.
#include "health/transport.h"

#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"

namespace ibmedic {
namespace {

using TransportRise = CounterTrack::Rise;

// A scheduler ends the rest of a job within this time of its first rank.
constexpr Duration job_teardown = 2min;
// Jobs that keep dying on one port alone, this often within the window, point at the port.
constexpr int lone_burst_limit = 3;

bool rose_during(const PortRecord& record, std::span<const std::string_view> counters,
                 const TransportRise& burst) {
  for (const std::string_view counter : counters) {
    const CounterTrack* track = record.track(counter);
    if (track == nullptr) continue;
    for (const TransportRise& rise : track->rises) {
      if (rise.to > burst.from && rise.from < burst.to) return true;
    }
  }
  return false;
}

// A peer that dies is lost on every rail at once, and a bad path on one.
bool is_on_most_rails(const Node& node, const SeenPort& seen, const TransportRise& burst) {
  int rails = 0;
  int struck = 0;
  for (const SeenPort& other : node.ports) {
    if (!other.port.active() || &other.pool != &seen.pool || !other.is_like(seen)) continue;
    ++rails;
    struck += rose_during(other.record, exceeded_retry_counters, burst) ? 1 : 0;
  }
  return struck > 1 && 2 * struck > rails;
}

bool holder_ended_with(const PortRecord& record, const TransportRise& burst) {
  const CounterTrack* ends = record.track(ended_holders);
  return ends != nullptr &&
         std::any_of(ends->rises.begin(), ends->rises.end(), [&](const TransportRise& end) {
           return end.to >= burst.to && end.from <= burst.to + job_teardown;
         });
}

// The connections that were lost within the window, less those that a job's end explains.
std::uint64_t unexplained_losses(const Node& node, const SeenPort& seen,
                                 const CounterTrack& retries) {
  const Duration start = node.now - node.limits.error_window;
  CounterTrack on_this_port;
  CounterTrack with_job_running;
  int bursts = 0;
  std::optional<Duration> last_burst;
  for (const TransportRise& rise : retries.rises) {
    if (rise.to < start || is_on_most_rails(node, seen, rise) ||
        rose_during(seen.record, peer_refusal_counters, rise))
      continue;
    on_this_port.add(rise);
    if (!holder_ended_with(seen.record, rise)) with_job_running.add(rise);
    if (last_burst && rise.to - *last_burst < job_teardown) continue;
    last_burst = rise.to;
    ++bursts;
  }
  return (bursts >= lone_burst_limit ? on_this_port : with_job_running).since(start);
}

void judge_transport_of(const Node& node, const SeenPort& seen, Verdict& verdict) {
  Strings observed;
  Strings expected;
  bool has_counter = false;
  const auto compare = [&](std::string_view counter, int limit, bool ends_connection) {
    const CounterTrack* track = seen.record.track(counter);
    if (track == nullptr || !seen.port.hardware_counters.or_empty().find(counter)) return;
    has_counter = true;
    if (limit == 0) return;
    const auto least = static_cast<std::uint64_t>(limit);
    if (!track->compared && track->last >= least) {
      verdict.unknown(fmt::format("{} of {} has been read only once, so its age is not known",
                                  counter, seen.subject));
    }
    if (track->rises.empty()) return;
    const std::uint64_t rise = ends_connection ? unexplained_losses(node, seen, *track)
                                               : track->since(node.now - node.limits.error_window);
    if (rise < least) return;
    observed.push_back(fmt::format("{} +{}", counter, rise));
    expected.push_back(fmt::format("{} under {} (checks.{})", counter, limit,
                                   ends_connection ? "transport_errors" : "link_errors"));
  };
  for (const std::string_view counter : exceeded_retry_counters)
    compare(counter, node.limits.lost_connections, true);
  for (const std::string_view counter : lost_packet_counters)
    compare(counter, node.limits.error_limits.find(counter)->second, false);
  if (!has_counter) verdict.unknown(seen.subject + " has no counters of its transport");
  if (observed.empty()) return;

  const std::string rises =
      join(observed, ", ") + " within " + format_duration(node.limits.error_window);
  verdict.report(
      {.subject = seen.subject,
       .observed = rises,
       .expected = join(expected, ", "),
       .message = fmt::format("{} is losing packets or connections on the way to its peers: {}.",
                              seen.link(), rises),
       .advice = fmt::format(
           "The fault can be anywhere on the path. `ibmedic events --subject {0}` names the jobs; "
           "look at their other nodes, and then at the switches between. `ibmedic ack {0}` starts "
           "the count again.",
           shell_word(seen.subject))});
}

}  // namespace

void judge_transport_errors(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!seen.port.active() || node.is_network_direct || node.is_explained(seen.subject) ||
        node.is_explained(seen.device.name))
      continue;
    verdict.applies();
    judge_transport_of(node, seen, verdict);
  }
}

}  // namespace ibmedic
