#include "healing/steps.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

constexpr Duration freshness = 1s;
constexpr int most_last_looks = 5;

std::string output_tail(std::string_view output) {
  output.remove_prefix(output.size() - std::min(output.size(), Journal::output_limit));
  Strings lines;
  for (const std::string_view line : split(trim(output), '\n'))
    lines.push_back(printable(line, Journal::output_limit));
  return join(lines, "\n");
}

bool disrupts(Step step) { return step == Step::remedy || step == Step::rollback; }

}  // namespace

// The after-steps put back what this very pass has taken away, so nothing may stop them.
bool StepRunner::needs_last_look(Step step) const {
  return step != Step::probe && (step != Step::after || is_resumed_);
}

GateReadings StepRunner::read_last_gates(Step step) {
  GateReadings gates;
  // A rollback that follows its hook at once belongs to an attempt that runs to its end. It may be
  // what brings the network back, too.
  const bool runs_on = step == Step::rollback && !is_resumed_;
  Coordinator* coordinator = pass_.context.coordinator;
  if (coordinator != nullptr && plan_.remedy.disruptive && step != Step::after)
    gates = coordinator->confirm();
  if (runs_on) {
    std::erase_if(gates,
                  [](const GateReading& each) { return each.gate == Gate::fleet_unreachable; });
  }
  looked_at_ = pass_.now().time.steady;
  for (GateReading& reading : pass_.read_node_gates(plan_, GateScope::last_look)) {
    if (disrupts(step) || traits_of(reading.gate).source != GateTraits::Source::idle_node)
      gates.push_back(std::move(reading));
  }
  if (!runs_on) gates.push_back(read_pause_gate(pass_.context.store.is_paused()));
  return gates;
}

// A job may have started while a read hung, so a slow look proves nothing.
Blocks StepRunner::take_last_look(Step step) {
  for (int looks = 1; looks <= most_last_looks; ++looks) {
    const Duration began = pass_.now().time.steady;
    Blocks blocks = blocks_of(read_last_gates(step));
    // A scheduler that is always slow must not stop every repair. So in the end its answer counts
    // from when it arrives.
    const Duration since = looks < most_last_looks ? began : looked_at_;
    if (!blocks.empty() || pass_.now().time.steady - since < freshness) return blocks;
  }
  return blocks_of(
      {{Gate::slow_reads,
        GateAnswer::cannot_tell(failure(fmt::format(
            "each of {} looks at the node took over {}, in which a job may have started",
            most_last_looks, format_duration(freshness))))}});
}

Blocks StepRunner::let_start(Step step, const Command& command, const ProcessMark& process) {
  const Journal before = pass_.journal;
  if (draft_) pass_.journal.add(*draft_);
  JournalEntry& stored = pass_.journal.entries.back();
  stored.steps.push_back({step, command.arguments});
  stored.process_id = process.id;
  stored.process_start = process.start_ticks;
  stored.process_deadline = pass_.now().time.steady + command.timeout;
  if (step == Step::remedy) pass_.journal.count_attempt();

  // A step that cannot be journalled does not start, or it would run again in every pass. Those
  // that follow the hook at once do, since they put the node back in order.
  const Outcome saved = pass_.save();
  Blocks blocks;
  if (!saved && (step <= Step::remedy || is_resumed_)) {
    blocks = blocks_of({{Gate::journal, GateAnswer::closed(saved.error().message)}});
  } else if (needs_last_look(step) && pass_.now().time.steady - looked_at_ >= freshness) {
    blocks = take_last_look(step);
  }
  if (blocks.empty()) {
    draft_.reset();
  } else {
    pass_.journal = before;
  }
  return blocks;
}

StepRunner::Run StepRunner::run(Step step, const Strings& arguments, Duration timeout) {
  const HealingStore& store = pass_.context.store;
  Command command = pass_.command_for(plan_, step, arguments, timeout);
  command.lock_path = store.step_lock_path();
  const std::string earlier =
      store.load_log() + fmt::format("== {} {} {}: {}\n", format_time(pass_.now().time.wall),
                                     plan_.remedy.name, name_of(step), join(arguments, " "));
  command.on_output = [&](const std::string& output) { store.save_log(earlier + output); };

  Run run{.blocks = needs_last_look(step) ? take_last_look(step) : Blocks()};
  if (!run.blocks.empty()) return run;
  std::optional<ProcessMark> started;
  command.before_start = [&](const ProcessMark& process) -> Outcome {
    run.blocks = let_start(step, command, process);
    if (!run.blocks.empty()) return failure(run.blocks[0].detail);
    started = process;
    return done;
  };
  run.completion = pass_.context.system.run(command);
  if (!started) {
    if (run.blocks.empty()) {
      run.blocks = blocks_of(
          {{Gate::launcher, GateAnswer::cannot_tell(failure(result_text(run.completion)))}});
    }
    return run;
  }

  const Completion& completion = run.completion;
  command.on_output(completion.output);
  run.is_left_running = !completion.exit_code && pass_.context.system.is_alive(*started);
  if (!run.is_left_running) entry().process_id = 0;
  entry().steps.back().result = result_text(completion);
  // The journal keeps the end of the hook's output. Another step's output is added only if that
  // step failed and the hook did not exit with an error, so that it cannot push out the hook's
  // reason.
  if (step == Step::remedy || (!completion.exit_code.is(0) && !entry().exit_code.value_or(0)))
    entry().output =
        output_tail((step == Step::remedy ? "" : entry().output + "\n") + completion.output);
  return run;
}

}  // namespace ibmedic
