#include "healing/pass_state.h"

#include "host/process/self.h"

namespace ibmedic {

PassState::PassState(const PassContext& given, Journal loaded)
    : context(given), settings(given.settings), journal(std::move(loaded)), saved_(journal) {}

Outcome PassState::save() {
  if (journal == saved_) return done;
  journal.machine.learn(seen.snapshot.system.machine);
  Outcome saved = context.store.save(journal);
  if (saved) saved_ = journal;
  return saved;
}

void PassState::start_afresh() { saved_ = journal = {}; }

Circumstances PassState::circumstances() const {
  return {now(), context.store.is_paused(), seen.snapshot.system.uptime, seen.facts,
          context.store.check_room()};
}

std::vector<Plan> PassState::plan(const Journal& past) const {
  std::vector<Finding> findings = seen.assessment.findings;
  std::erase_if(findings, [&](const Finding& finding) {
    return context.only_checks && !contains(*context.only_checks, finding.check);
  });
  return plan_repairs(settings, past, findings, circumstances());
}

GateReadings PassState::read_node_gates(const Plan& plan, GateScope scope) {
  return ibmedic::read_node_gates(
      {context.host, context.system, settings, plan, seen.snapshot, context.read_every_extension,
       context.config_file, context.rootfs, absolute_path(context.store.directory()),
       journal.gate_memory},
      scope);
}

GateReadings PassState::read_own_gates(const Plan& plan) const {
  GateReadings readings;
  for (const Commands* gates : {&settings.gates, &plan.remedy.gates}) {
    for (const Strings& gate : *gates) {
      const Completion completion =
          context.system.run(command_for(plan, Step::gate, gate, settings.step_timeout));
      std::string result = gate[0] + ": " + result_text(completion);
      readings.push_back({Gate::gate_command, completion.exit_code.is(0)
                                                  ? GateAnswer::open(std::move(result))
                                                  : GateAnswer::closed(std::move(result))});
    }
  }
  return readings;
}

GateReading PassState::read_precondition(const Plan& plan, Strings& details) const {
  const Completion completion = context.system.run(
      command_for(plan, Step::check, settings.command_of(plan.remedy), settings.step_timeout));
  details = shipped_lines(completion, "plan");
  if (completion.exit_code.is(0))
    return {Gate::precondition, GateAnswer::open("the hook has all that it needs")};
  const Strings reasons = shipped_lines(completion, "error");
  return {Gate::precondition,
          GateAnswer::closed(reasons.empty() ? "its check " + result_text(completion)
                                             : reasons.back())};
}

Command PassState::command_for(const Plan& plan, Step step, const Strings& arguments,
                               Duration timeout) const {
  const JournalEntry* open = journal.unfinished();
  const int attempt = open != nullptr && open->attempt > 0
                          ? open->attempt
                          : journal.record_of(plan.remedy.name).attempts + 1;
  Command command = hook_command({plan.remedy.name, attempt, plan.remedy.before.size(),
                                  plan.findings, seen.snapshot, context.environment},
                                 step, arguments, timeout);
  command.on_node = settings.runs_on_node && step != Step::probe;
  return command;
}

JournalEntry PassState::entry_for(const Plan& plan) const {
  return {.remedy = plan.remedy.name,
          .disruptive = plan.remedy.disruptive,
          .started = now(),
          .findings = plan.findings,
          .command = settings.command_of(plan.remedy),
          .blocks = plan.blocks,
          .driver_before = driver_text(seen.snapshot),
          .after_steps = static_cast<int>(plan.remedy.after.size())};
}

void add_blocks(Blocks& blocks, const GateReadings& readings) {
  for (Block& block : blocks_of(readings)) blocks.push_back(std::move(block));
}

}  // namespace ibmedic
