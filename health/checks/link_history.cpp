// What a link's counters have done lately.
#include "health/checks/link_history.h"

#include <fmt/core.h>

#include <cmath>

#include "base/words.h"
#include "health/check.h"
#include "health/checks/advice.h"
#include "health/checks/cable_words.h"

namespace ibmedic {
namespace {

std::string advice_for(const SeenPort& seen) {
  return fmt::format("{} `ibmedic ack {}` starts the count again.", advice_for_bad_link(seen),
                     shell_word(seen.subject));
}

bool has_been_watched(const CounterTrack* track) { return track != nullptr && track->compared; }

// Compares one link's error counters with their limits.
struct ErrorTally {
  const Node& node;
  const SeenPort& seen;
  Strings observed;
  Strings expected;
  bool has_source = false;
  // Why one of the counters cannot be judged, if that is so.
  std::string gap;

  void add(std::string_view counter, std::uint64_t limit, bool at_peer) {
    const CounterTrack* track = at_peer ? seen.record.track(peer_prefix + std::string(counter))
                                        : seen.record.track(counter);
    if (track == nullptr || limit == 0) return;
    has_source |= !at_peer;
    const Duration window = node.limits.error_window;
    const std::uint64_t rise = track->since(node.now - window);
    const std::string_view where = at_peer ? " at the far end" : "";
    if (rise < limit) {
      if (!track->compared && track->last >= limit)
        note_gap(counter, where, "has been read only once, so its age is not known");
      return;
    }
    observed.push_back(fmt::format("{} +{}{}", counter, rise, where));
    std::string allowed = fmt::format("{} under {}", counter, limit);
    if (counter == symbol_errors) {
      const double bits = seen.port.rate->gbps * 1e9 * to_seconds(window);
      observed.back() +=
          fmt::format(" (a bit error rate of {:.1e} or more)", static_cast<double>(rise) / bits);
      allowed = fmt::format("a bit error rate up to {:g}", node.limits.bit_error_rate);
    }
    if (!contains(expected, allowed)) expected.push_back(allowed);
  }

  void note_gap(std::string_view counter, std::string_view where, std::string_view why) {
    if (counter == symbol_errors || node.limits.error_limits.contains(counter))
      gap = fmt::format("{}{} of {} {}", counter, where, seen.link(), why);
  }
};

ErrorTally tally_errors(const Node& node, const SeenPort& seen) {
  ErrorTally tally{node, seen};
  const bool needs_transport = seen.is_virtual() || seen.port.counters.or_empty().values.empty() ||
                               !seen.port.link_layer.is(infiniband_layer);
  for (const bool at_peer : {false, true}) {
    if (at_peer && seen.record.peer.empty()) continue;
    if (const auto& rate = seen.port.rate; rate && rate->gbps > 0 && !node.is_network_direct)
      tally.add(symbol_errors, symbol_error_limit(node, *rate), at_peer);
    for (const ErrorRule& rule : error_rules()) {
      if (!rule.is_transport || needs_transport)
        tally.add(rule.counter, node.limits.error_limits.find(rule.counter)->second, at_peer);
    }
  }
  if (seen.fabric != nullptr && seen.fabric->survey.peer_counters) {
    const AgentCounters& far = *seen.fabric->survey.peer_counters;
    for (const auto& [counter, value] : far.values) {
      if (far.is_saturated(counter))
        tally.note_gap(counter, " at the far end", "is at its maximum");
    }
  }
  for (const std::string& counter : saturated_counters(seen.port))
    tally.note_gap(counter, "", "is at its maximum");
  for (const std::string& counter : seen.port.counters.or_empty().unreadable)
    tally.note_gap(counter, "", "cannot be read");
  if (seen.port.counters.failed())
    tally.gap = why_missing(seen.port.counters.error(), "the counters");
  return tally;
}

}  // namespace

// The limit is the number of errors that the allowed bit error rate gives in a whole window, so
// that a few errors in a short time raise no finding.
std::uint64_t symbol_error_limit(const Node& node, const Rate& rate) {
  const double bits = rate.gbps * 1e9 * to_seconds(node.limits.error_window);
  return static_cast<std::uint64_t>(
             std::min(std::floor(bits * node.limits.bit_error_rate + 1e-6), 1e15)) +
         1;
}

std::uint64_t recent_flaps(const Node& node, const PortRecord& record) {
  std::uint64_t most = 0;
  for (const char* source : {downs_by_counter, downs_by_state, carrier_changes}) {
    const CounterTrack* track = record.track(source);
    if (track == nullptr || track->rises.empty()) continue;
    const Duration last = track->rises.back().to;
    if (node.now - last >= node.limits.flap_clear_after) continue;
    const std::uint64_t count = track->since(last - node.limits.flap_window);
    most = std::max(most, std::string_view(source) == carrier_changes ? count / 2 : count);
  }
  return most;
}

void judge_link_flapping(const Node& node, Verdict& verdict) {
  const auto limit = static_cast<std::uint64_t>(node.limits.flaps);
  const std::string window = format_duration(node.limits.flap_window);
  for (const SeenPort& seen : node.ports) {
    if (!is_link_up(seen.port)) continue;
    verdict.applies();
    if (const std::uint64_t flaps = recent_flaps(node, seen.record); flaps >= limit) {
      verdict.report({.subject = seen.subject,
                      .observed = fmt::format("down {} within {}", count_of(flaps, "time"), window),
                      .expected = fmt::format("fewer than {} (checks.link_flapping.flaps)", limit),
                      .message = fmt::format("{} is flapping: it went down {} within {}.",
                                             seen.link(), count_of(flaps, "time"), window),
                      .advice = last_fall_words(node, seen) + advice_for(seen)});
      continue;
    }
    const CounterTrack* counter = seen.record.track(downs_by_counter);
    const CounterTrack* carrier = seen.record.track(carrier_changes);
    if (has_been_watched(carrier)) continue;
    if (contains(saturated_counters(seen.port), downs_by_counter)) {
      verdict.unknown("link_downed of " + seen.subject + " is at its maximum");
    } else if (counter != nullptr && !counter->compared && counter->last >= limit) {
      verdict.unknown("link_downed of " + seen.subject +
                      " has been read only once, so its age is not known");
    } else if (!link_downed_of(seen.port) && (carrier == nullptr || !carrier->last)) {
      verdict.unknown(seen.subject + " has no counter that would show a bounce between two looks");
    }
  }
}

void judge_link_errors(const Node& node, Verdict& verdict) {
  const std::string window = format_duration(node.limits.error_window);
  for (const SeenPort& seen : node.ports) {
    if (!is_link_up(seen.port) || node.is_explained(seen.subject)) continue;
    verdict.applies();
    if (seen.fabric != nullptr && !seen.fabric->survey.peer_reason.empty()) {
      verdict.note(fmt::format("Errors at the far end of {} cannot be seen: {}.", seen.subject,
                               seen.fabric->survey.peer_reason));
    }
    const ErrorTally tally = tally_errors(node, seen);
    if (tally.observed.empty()) {
      if (!tally.has_source) verdict.unknown(seen.subject + " has no error counters");
      if (!tally.gap.empty()) verdict.unknown(tally.gap);
      continue;
    }
    const std::string observed = join(tally.observed, ", ") + " within " + window;
    verdict.report({.subject = seen.subject,
                    .observed = observed,
                    .expected = join(tally.expected, ", ") + " (checks.link_errors)",
                    .message = fmt::format("{} is counting errors: {}.", seen.link(), observed),
                    .advice = advice_for(seen)});
  }
}

void judge_counter_saturated(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!is_link_up(seen.port) || seen.port.counters.or_empty().values.empty()) continue;
    verdict.applies();
    const Strings saturated = saturated_counters(seen.port);
    if (saturated.empty()) continue;
    const bool accepted = std::all_of(saturated.begin(), saturated.end(), [&](const auto& name) {
      return contains(seen.record.accepted_saturated, name);
    });
    Strings values;
    for (const std::string& name : saturated)
      values.push_back(fmt::format("{} {}", name, seen.port.counters->find(name).value_or(0)));
    verdict.report(
        {.subject = seen.subject,
         .observed = join(values, ", "),
         .expected = "below the maximum (where a counter stops)",
         .message = fmt::format("{} is blind to new errors: {} stopped at the maximum.",
                                seen.link(), join(saturated, ", ")),
         .advice = advice_for_saturated(node, seen),
         .at_most = seen.is_virtual() || accepted ? Severity::info : Severity::critical});
  }
}

}  // namespace ibmedic
