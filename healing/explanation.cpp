#include "healing/explanation.h"

#include "healing/planning.h"

namespace ibmedic {

HealingExplanation explain_healing(const PassContext& context,
                                   const std::function<Incidents()>& incidents) {
  const Result<Journal> stored = context.store.load();
  PassState pass(context, stored.or_empty());
  pass.observe();
  if (pass.journal.is_of_other_machine(pass.seen.snapshot.system.machine)) pass.start_afresh();
  const auto plans = check_plans(pass, Depth::for_person);

  const Incidents lasted = incidents();
  Circumstances circumstances = pass.circumstances();
  circumstances.incidents = &lasted;
  if (!stored) circumstances.journal = stored.error();

  HealingExplanation explanation;
  if (const JournalEntry* entry = pass.journal.unfinished()) {
    explanation.unfinished = *entry;
    for (const Block& block : pass.journal.record_of(entry->remedy).blocks)
      explanation.unfinished_waits_for.push_back({block.reason, GateAnswer::closed(block.detail)});
  }
  for (const Finding& finding : pass.seen.assessment.findings) {
    auto& remedies = explanation.findings.emplace_back(FindingExplanation{finding}).remedies;
    for (const Remedy& remedy : context.settings.remedies) {
      const auto checked = std::find_if(plans.begin(), plans.end(), [&](const CheckedPlan& each) {
        return each.plan.remedy.name == remedy.name && contains(each.plan.findings, finding);
      });
      const Blocks& noted = pass.journal.record_of(remedy.name).blocks;
      if (checked != plans.end()) {
        GateReadings gates =
            read_policy_gates(context.settings, pass.journal, circumstances, {remedy, {finding}});
        gates.insert(gates.end(), checked->gates.begin(), checked->gates.end());
        remedies.push_back({remedy, std::move(gates)});
      } else if (contains(remedy.checks, finding.check) && has_block(noted, Gate::precondition)) {
        remedies.push_back({remedy, {{Gate::precondition, GateAnswer::closed(noted[0].detail)}}});
      }
    }
    for (RemedyExplanation& each : remedies) {
      std::stable_sort(
          each.gates.begin(), each.gates.end(),
          [](const GateReading& one, const GateReading& other) { return one.gate < other.gate; });
    }
  }
  return explanation;
}

}  // namespace ibmedic
