#include "healing/planning.h"

#include <fmt/core.h>

#include "healing/fleet_claim.h"
#include "healing/remedies/shipped.h"

namespace ibmedic {
namespace {

void add_gates(CheckedPlan& checked, const GateReadings& gates) {
  checked.gates.insert(checked.gates.end(), gates.begin(), gates.end());
  add_blocks(checked.plan.blocks, gates);
}

void read_node(PassState& pass, Depth depth, CheckedPlan& checked) {
  const Plan& plan = checked.plan;
  const auto rdma_lock = pass.context.store.keep_collectors_off_rdma();
  const bool is_for_person = depth == Depth::for_person;
  GateReadings gates = pass.read_node_gates(
      plan, is_for_person || plan.remedy.before.empty() ? GateScope::all : GateScope::before_steps);
  if (!is_for_person && pass.context.coordinator != nullptr) {
    checked.waits_for_jobs = 0 < std::erase_if(gates, [](const GateReading& reading) {
                               return reading.answer.may_end_with_jobs;
                             });
  }
  add_gates(checked, gates);
}

// Reads the cheap gates first, and then those that run a program. Returns false if the remedy is
// passed over.
bool read_gates(PassState& pass, Depth depth, CheckedPlan& checked) {
  const Plan& plan = checked.plan;
  const auto is_settled = [&] { return depth == Depth::for_attempt && !plan.blocks.empty(); };
  if (has_block(plan.blocks, Gate::running)) return true;
  read_node(pass, depth, checked);
  if (is_settled() || has_block(plan.blocks, Gate::unsafe_hook) ||
      has_block(plan.blocks, Gate::cannot_help) || has_block(plan.blocks, Gate::precondition))
    return true;
  if (depth == Depth::for_person) add_gates(checked, read_fleet_gates(pass, plan));
  add_gates(checked, pass.read_own_gates(plan));
  if (is_settled() || shipped_hook_of(plan.remedy) == nullptr) return true;

  const GateReading precondition = pass.read_precondition(plan, checked.details);
  if (precondition.answer.is_open()) {
    checked.gates.push_back(precondition);
    return true;
  }
  const Block lack = block_of(precondition);
  pass.journal.remedies[plan.remedy.name].blocks = {lack};
  pass.context.say_routine(fmt::format("{} is passed over: {}", plan.remedy.name, lack.detail));
  return false;
}

}  // namespace

std::vector<CheckedPlan> check_plans(PassState& pass, Depth depth) {
  Journal& journal = pass.journal;
  // The blocks of an attempt that is under way say what its remaining steps wait for.
  const JournalEntry* open = journal.unfinished();
  const auto is_under_way = [&](const std::string& name) {
    return open != nullptr && open->remedy == name;
  };
  for (auto& [name, record] : journal.remedies) {
    if (!is_under_way(name)) record.blocks.clear();
  }
  std::vector<CheckedPlan> plans;
  do {
    plans.clear();
    for (Plan& plan : pass.plan(journal)) plans.push_back({std::move(plan)});
  } while (!std::all_of(plans.begin(), plans.end(),
                        [&](CheckedPlan& checked) { return read_gates(pass, depth, checked); }));
  for (const CheckedPlan& checked : plans) {
    const std::string& name = checked.plan.remedy.name;
    if (!is_under_way(name)) journal.remedies[name].blocks = checked.plan.blocks;
  }
  return plans;
}

}  // namespace ibmedic
