#include "healing/pass_state.h"

#include "healing/gates/gates.h"
#include "host/process/self.h"

namespace ibmedic {

PassState::PassState(const PassContext& given, Journal loaded)
    : context(given),
      settings(given.settings),
      journal(std::move(loaded)),
      saved_text_(to_text(journal)) {}

Outcome PassState::save() {
  if (to_text(journal) == saved_text_) return done;
  journal.machine.learn(seen.snapshot.system.machine);
  Outcome saved = context.store.save(journal);
  if (saved) saved_text_ = to_text(journal);
  return saved;
}

void PassState::start_afresh() {
  journal = {};
  saved_text_ = to_text(journal);
}

std::vector<Plan> PassState::plan(const Journal& past) const {
  std::vector<Finding> findings = seen.assessment.findings;
  std::erase_if(findings, [&](const Finding& finding) {
    return context.only_checks && !contains(*context.only_checks, finding.check);
  });
  auto plans =
      plan_repairs(settings, past, findings,
                   {now(), context.store.is_paused(), seen.snapshot.system.uptime, seen.facts});
  if (const Outcome room = context.store.check_room(); !room) {
    for (Plan& each : plans) each.blocks.push_back({"journal", room.error().message});
  }
  return plans;
}

std::vector<Block> PassState::closed_node_gates(const Plan& plan, bool with_idle_gates) const {
  return ibmedic::closed_node_gates(
      {context.host, settings, plan, seen.snapshot, context.read_every_extension(),
       context.config_file, context.rootfs, absolute_path(context.store.directory()),
       read_processes(context.host)},
      with_idle_gates);
}

std::vector<Block> PassState::closed_own_gates(const Plan& plan) const {
  std::vector<Block> blocks;
  for (const Commands* gates : {&settings.gates, &plan.remedy.gates}) {
    for (const Strings& gate : *gates) {
      const Completion completion =
          run_command(command_for(plan, Step::gate, gate, settings.step_timeout));
      if (!completion.exit_code.is(0))
        blocks.push_back(
            {"gate_command", printable(gate[0] + ": " + result_text(completion), 600), true});
    }
  }
  return blocks;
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
  const bool disruptive = plan.remedy.disruptive;
  return {.remedy = plan.remedy.name,
          .disruptive = disruptive,
          .started = now(),
          .findings = plan.findings,
          .command = settings.command_of(plan.remedy),
          .blocks = plan.blocks,
          .driver_before = driver_text(seen.snapshot),
          .before = take_baseline(context.host, seen, disruptive ? journal.unmet : std::nullopt)};
}

}  // namespace ibmedic
