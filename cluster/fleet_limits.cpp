#include "cluster/fleet_limits.h"

#include <fmt/core.h>

namespace ibmedic::fleet_gate {

GateReading answers() {
  return {Gate::fleet_unreachable, GateAnswer::open("the scheduler answers")};
}

GateReading unreachable(const Error& error) {
  return {Gate::fleet_unreachable, GateAnswer::closed(error.message)};
}

GateReading paused(bool is_paused) {
  return {Gate::fleet_paused, is_paused
                                  ? GateAnswer::closed("healing is paused for the whole fleet")
                                  : GateAnswer::open("the fleet is not paused")};
}

GateReading other_owner(const NodeRecord& node) {
  return {Gate::foreign_drain, node.other_owner.empty()
                                   ? GateAnswer::open("nobody else has marked the node")
                                   : GateAnswer::closed(node.other_owner)};
}

GateReading still_drained(const NodeRecord& node) {
  return {
      Gate::fleet_slot,
      node.holds_slot && !node.is_overdue && needs_slot(node.marks.repair)
          ? GateAnswer::open("the node is drained, and holds its slot")
          : GateAnswer::closed("the node was resumed, or its slot has been taken or has run out")};
}

GateReading jobs(const Strings& running) {
  return {Gate::draining, running.empty()
                              ? GateAnswer::open("the scheduler has no job on the node")
                              : GateAnswer::closed_by_job("waiting for " + some_of(running))};
}

GateReading budget_spent(const ClusterSettings& settings, std::uint64_t budget) {
  return {Gate::fleet_budget,
          GateAnswer::closed(fmt::format(
              "the expectation {} has had its {}; if it is right, raise cluster.repair_budget",
              settings.expectation, count_of(budget, "repair")))};
}

GateReadings limits(const ClusterSettings& settings, const FleetCounts& counts,
                    Coordinator::Work work) {
  GateReadings gates{
      {Gate::power_saving, counts.power_saving.empty()
                               ? GateAnswer::open("the scheduler will not switch the node off")
                               : GateAnswer::closed(counts.power_saving)}};
  if (work == Coordinator::Work::disruptive) {
    gates.push_back(
        {Gate::fleet_breaker,
         std::ssize(counts.failed) < settings.max_failures
             ? GateAnswer::open(fmt::format("{} of at most {} nodes have failed",
                                            counts.failed.size(), settings.max_failures - 1))
             : GateAnswer::closed("repairs have failed on " + some_of(counts.failed) +
                                  ", which stops the fleet")});
    gates.push_back(counts.repairs < counts.budget
                        ? GateReading{Gate::fleet_budget,
                                      GateAnswer::open(fmt::format("{} of {} repairs are used",
                                                                   counts.repairs, counts.budget))}
                        : budget_spent(settings, counts.budget));
  }
  gates.push_back(
      {Gate::fleet_slot,
       std::ssize(counts.other_holders) < settings.max_repairs
           ? GateAnswer::open(fmt::format("other nodes hold {} of {}", counts.other_holders.size(),
                                          count_of(settings.max_repairs, "slot")))
           : GateAnswer::closed("every slot is taken, by " + some_of(counts.other_holders))});
  return gates;
}

}  // namespace ibmedic::fleet_gate
