#include "cluster/repair_limits.h"

#include <fmt/core.h>

namespace ibmedic {

Coordinator::Answer fleet_refusal(const ClusterSettings& settings, const FleetCounts& counts,
                                  bool disruptive) {
  const auto refuse = [](const char* reason, std::string detail) {
    return Coordinator::Refusal{{reason, std::move(detail)}};
  };
  if (counts.paused) return refuse("fleet_paused", "healing is paused for the whole fleet");
  if (!disruptive) return std::nullopt;
  if (std::ssize(counts.failed) >= settings.max_failures)
    return refuse("fleet_breaker",
                  "repairs have failed on " + some_of(counts.failed) + ", which stops the fleet");
  if (counts.repairs >= counts.budget) {
    return refuse(
        "fleet_budget",
        fmt::format(
            "the expectation {} has had its {}; if it is right, raise cluster.repair_budget",
            settings.expectation, count_of(counts.budget, "repair")));
  }
  if (std::ssize(counts.other_holders) >= settings.max_repairs)
    return refuse("fleet_slot", "every slot is taken, by " + some_of(counts.other_holders));
  return std::nullopt;
}

// The node may still hold a repair slot while the scheduler is unreachable. The refusal says that
// it does, so that a short outage does not end a long drain.
Coordinator::Refusal unreachable(const Error& error) {
  return {{"fleet_unreachable", error.message}, true};
}

Coordinator::Refusal waiting_for(const std::string& jobs) {
  return {{"draining", "waiting for " + jobs}, true};
}

std::string some_of(Strings names) {
  constexpr std::size_t shown = 5;
  const std::size_t more = names.size() - std::min(names.size(), shown);
  names.resize(names.size() - more);
  // The names come from a server or a state file and may be printed on a terminal, so control
  // characters must not get through.
  for (std::string& name : names) name = printable(name, 1024);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace ibmedic
