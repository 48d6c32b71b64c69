#include "agent/healing_state.h"

#include "healing/pass.h"

namespace ibmedic {

void add_healing_state(Report& report, const HealingStore& store,
                       const std::function<NodeFacts()>& facts) {
  const HealingSettings& settings = report.config->healing;
  if (!settings.has_work()) return;
  HealingState& state = report.healing;
  const Journal& journal = state.journal->or_empty();
  const Result<bool> paused = store.is_paused();
  const Moment now = moment_of(report.snapshot);
  state.paused = paused.is(true);
  state.running = store.is_pass_running();
  state.needs_upkeep = needs_upkeep(settings, journal, report.assessment, now);
  if (report.assessment.findings.empty()) return;

  state.plans = plan_repairs(
      settings, journal, report.assessment.findings,
      {now, paused, report.snapshot.system.uptime, facts(),
       state.journal->then([&](const Journal& /*read*/) { return store.check_room(); }),
       report.incidents ? &*report.incidents : nullptr});
  // Only a pass reads the gates that look at the node, so those come from what the last one noted.
  for (Plan& plan : state.plans) {
    for (const Block& block : journal.record_of(plan.remedy.name).blocks) {
      if (block.from_node && !contains(plan.blocks, block)) plan.blocks.push_back(block);
    }
  }
}

}  // namespace ibmedic
