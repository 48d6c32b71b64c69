#include "healing/attempt.h"

#include <fmt/core.h>

#include <thread>

#include "healing/fleet_claim.h"
#include "healing/gates/gates.h"
#include "healing/remedies/shipped.h"

namespace ibmedic {
namespace {

constexpr Duration probe_timeout = 10min;
constexpr int probe_unknown = 3;

std::string output_tail(std::string_view output) {
  output.remove_prefix(output.size() - std::min(output.size(), Journal::output_limit));
  Strings lines;
  for (const std::string_view line : split(trim(output), '\n'))
    lines.push_back(printable(line, Journal::output_limit));
  return join(lines, "\n");
}

class Attempt {
 public:
  Attempt(PassState& pass, Plan plan)
      : pass_(pass), context_(pass.context), plan_(std::move(plan)) {}

  PassResult make() {
    const Remedy& remedy = plan_.remedy;
    const Journal past = pass_.journal;
    hands_off_ = context_.store.keep_collectors_off_rdma();
    if (!hands_off_) return stay_out({{"busy", hands_off_.error().message, true}});
    draft_ = pass_.entry_for(plan_);

    if (const auto refused =
            remedy.before.empty() ? std::vector<Block>() : begin_in_fleet(pass_, plan_, false);
        !refused.empty())
      return stay_out(refused);
    for (const Strings& command : remedy.before) {
      const Completion completion = run(Step::before, command, pass_.settings.step_timeout);
      if (completion.exit_code.is(0)) continue;
      if (draft_) return cannot_start(completion);
      if (completion.exit_code.is(hook_try_later))
        return finish(Ending::blocked, "a before-step asked to be tried again later");
      return finish(Ending::failed,
                    fmt::format("the before-step {} {}", command[0], result_text(completion)));
    }

    auto blocks = gates_closed_now(past);
    if (blocks && blocks->empty()) blocks = begin_in_fleet(pass_, plan_, true);
    if (!blocks || !blocks->empty()) {
      if (draft_) return blocks ? stay_out(*blocks) : PassResult::fine;
      if (!blocks)
        return finish(Ending::blocked, "the finding has gone, or is no longer this remedy's");
      pass_.journal.remedies[remedy.name].blocks = entry().blocks = *blocks;
      return finish(Ending::blocked, blocks->front().reason + ": " + blocks->front().detail);
    }

    context_.say(fmt::format("Running {}, attempt {} of {}, for {}: {}", remedy.name,
                             past.record_of(remedy.name).attempts + 1, pass_.settings.max_attempts,
                             plan_.findings[0].check, plan_.findings[0].message));
    const Completion completion =
        run(Step::remedy, pass_.settings.command_of(remedy), remedy.timeout);
    if (draft_) return cannot_start(completion);
    judge_hook(completion);
    return carry_on();
  }

  // Continues an attempt that an earlier pass began. The journal's last entry says how far it got.
  void resume() {
    hands_off_ = context_.store.keep_collectors_off_rdma();
    if (entry().verdict == Ending::running) {
      entry().verdict = Ending::interrupted;
      entry().detail = "ibmedic or the node stopped before the result was known";
    }
    carry_on();
  }

 private:
  JournalEntry& entry() { return pass_.journal.entries.back(); }

  PassResult stay_out(const std::vector<Block>& blocks) {
    pass_.journal.remedies[plan_.remedy.name].blocks = blocks;
    for (const Block& block : blocks) context_.say_routine(blocked_text(plan_.remedy, block));
    return PassResult::waiting;
  }

  PassResult cannot_start(const Completion& completion) {
    context_.say(fmt::format("{} did not start: {}", plan_.remedy.name, result_text(completion)));
    return PassResult::failed;
  }

  // Checks every gate again just before the hook, and returns nothing if the remedy is no longer
  // wanted. The operator's gate commands are slow, so they run before the node is read.
  std::optional<std::vector<Block>> gates_closed_now(const Journal& past) {
    std::vector<Block> blocks = pass_.closed_own_gates(plan_);
    pass_.observe();
    for (const Plan& plan : pass_.plan(past)) {
      if (plan.remedy.name != plan_.remedy.name) continue;
      for (const auto& more : {plan.blocks, pass_.closed_node_gates(plan, true)})
        blocks.insert(blocks.end(), more.begin(), more.end());
      return blocks;
    }
    // A before-step can hide the finding, by unloading the very module that it is about.
    if (draft_ || !still_wrong(context_.host, entry(), pass_.seen)) return std::nullopt;
    if (context_.store.is_paused()) blocks.push_back({"paused", "healing was paused meanwhile"});
    for (const Block& block : pass_.closed_node_gates(plan_, true)) blocks.push_back(block);
    return blocks;
  }

  Outcome record_start(Step step, const Command& command, const ProcessMark& process) {
    const Journal before = pass_.journal;
    if (draft_) pass_.journal.add(*draft_);
    entry().steps.push_back({step, command.arguments});
    entry().process_id = process.id;
    entry().process_start = process.start_ticks;
    entry().process_deadline = pass_.now().time.steady + command.timeout;
    if (step == Step::remedy) {
      pass_.journal.count_attempt();
      entry().open_gates = node_gates_of(plan_.remedy);
    }
    Outcome saved = pass_.save();
    // A step that cannot be journalled does not start, except for those after the hook: they put
    // the node back in order, and must run even on a full disk.
    if (!saved && step <= Step::remedy) {
      pass_.journal = before;
      return saved;
    }
    draft_.reset();
    return done;
  }

  Completion run(Step step, const Strings& arguments, Duration timeout) {
    Command command = pass_.command_for(plan_, step, arguments, timeout);
    bool started = false;
    command.before_start = [&](const ProcessMark& process) {
      Outcome recorded = record_start(step, command, process);
      started = static_cast<bool>(recorded);
      return recorded;
    };
    const std::string heading = fmt::format("== {} {} {}: {}\n", format_time(pass_.now().time.wall),
                                            plan_.remedy.name, name_of(step), join(arguments, " "));
    const std::string earlier = context_.store.load_log() + heading;
    command.on_output = [&](const std::string& output) {
      context_.store.save_log(earlier + output);
    };
    Completion completion = run_command(command);
    if (!started) return completion;

    command.on_output(completion.output);
    entry().process_id = 0;
    entry().steps.back().result = result_text(completion);
    // The journal keeps the end of the hook's output. Another step's output is added only if that
    // step failed and the hook did not exit with an error, so that it cannot push out the hook's
    // reason.
    if (step == Step::remedy || (!completion.exit_code.is(0) && !entry().exit_code.value_or(0)))
      entry().output =
          output_tail((step == Step::remedy ? "" : entry().output + "\n") + completion.output);
    return completion;
  }

  void judge_hook(const Completion& completion) {
    const auto& code = completion.exit_code;
    const auto conclude = [&](Ending verdict, std::string detail) {
      entry().verdict = verdict;
      entry().detail = std::move(detail);
    };
    if (code) entry().exit_code = *code;
    if (code.is(0)) return conclude(Ending::healed, "the hook exited with 0");
    if (code.is(hook_try_later))
      return conclude(Ending::deferred, "the hook asked to be tried again later");
    if (code.is(hook_needs_reboot) || code.is(reboot_needed_code))
      return conclude(Ending::reboot_required, "the hook is done, and needs a reboot");
    const bool is_shipped = shipped_hook_of(plan_.remedy) != nullptr;
    const Strings reasons = is_shipped ? shipped_lines(completion, "error") : Strings();
    conclude(Ending::failed, !reasons.empty()
                                 ? reasons.back()
                                 : (code ? "the hook " : "") + result_text(completion));
  }

  PassResult finish(Ending verdict, std::string detail) {
    entry().verdict = verdict;
    entry().detail = std::move(detail);
    return carry_on();
  }

  std::size_t count_steps(Step step, bool only_ended) {
    return std::count_if(entry().steps.begin(), entry().steps.end(), [&](const StepRecord& record) {
      return record.step == step && !(only_ended && record.result.empty());
    });
  }

  // Runs those of the commands that have not ended yet, including one that was cut short. A failure
  // of one does not keep the others from running.
  void run_rest(Step step, const Commands& commands, Duration timeout) {
    // A step may kill the pass itself. So the steps are given up once there have been more than
    // twice as many starts as there are commands.
    for (std::size_t index = count_steps(step, true); index < commands.size(); ++index) {
      if (pass_.settings.mode != HealingMode::enforce ||
          count_steps(step, false) > 2 * commands.size()) {
        entry().detail += fmt::format("; the {} steps were not run", name_of(step));
        if (entry().verdict != Ending::interrupted) entry().verdict = Ending::failed;
        return;
      }
      const Completion completion = run(step, commands[index], timeout);
      if (completion.exit_code.is(0)) continue;
      entry().detail += fmt::format("; the {} step {} {}", name_of(step), commands[index][0],
                                    result_text(completion));
      // While a reboot is due, a step that needs the new driver is bound to fail, and that does not
      // fail the attempt.
      if (entry().verdict != Ending::reboot_required) entry().verdict = Ending::failed;
    }
  }

  PassResult carry_on() {
    const bool hook_failed = entry().verdict == Ending::failed &&
                             count_steps(Step::remedy, true) > 0 && entry().exit_code != 0 &&
                             count_steps(Step::after, false) == 0;
    if (hook_failed) run_rest(Step::rollback, plan_.remedy.rollback, plan_.remedy.timeout);
    run_rest(Step::after, plan_.remedy.after, pass_.settings.step_timeout);
    pass_.save();
    hands_off_ = {};

    pass_.observe();
    Ending ending = entry().verdict;
    std::string detail = entry().detail;
    if (ending == Ending::healed) {
      const auto wrong = verify();
      ending = wrong ? Ending::failed : Ending::healed;
      detail = wrong ? detail + ", but " + *wrong : "the finding has cleared";
    } else if (ending == Ending::interrupted && count_steps(Step::remedy, false) > 0 &&
               !still_wrong(context_.host, entry(), pass_.seen) && !probe()) {
      ending = Ending::healed;
      detail += ", and the finding has cleared";
    }
    entry().driver_after = driver_text(pass_.seen.snapshot);
    context_.say(fmt::format("{}: {}: {}", plan_.remedy.name, name_of(ending), detail));
    pass_.journal.end_attempt(ending, std::move(detail), pass_.now());
    if (ending == Ending::healed) return PassResult::fine;
    return ending == Ending::failed ? PassResult::failed : PassResult::waiting;
  }

  std::optional<std::string> verify() {
    const Duration deadline = pass_.now().time.steady + pass_.settings.verify_timeout;
    for (Duration pause = 100ms;; pause = std::min<Duration>(pause * 2, 5s)) {
      auto wrong = still_wrong(context_.host, entry(), pass_.seen);
      if (!wrong) return probe();
      const Duration left = deadline - pass_.now().time.steady;
      if (left <= 0ms) return wrong;
      std::this_thread::sleep_for(std::min(pause, left));
      pass_.observe();
    }
  }

  std::optional<std::string> probe() {
    if (!plan_.remedy.probe || pass_.settings.mode != HealingMode::enforce) return std::nullopt;
    const Completion completion = run(Step::probe, context_.probe_command, probe_timeout);
    // A remedy that is not disruptive leaves jobs running. The probe then refuses to run, which is
    // no failure of the repair.
    if (completion.exit_code.is(0) ||
        (completion.exit_code.is(probe_unknown) && has_text(completion.output, "is in use by")))
      return std::nullopt;
    return "`ibmedic probe` " + result_text(completion) + ": " +
           printable(split(completion.output, '\n')[0], 400);
  }

  PassState& pass_;
  const PassContext& context_;
  const Plan plan_;
  // The journal entry of this attempt, held here until its first step starts.
  std::optional<JournalEntry> draft_;
  Result<std::unique_ptr<FileLock>> hands_off_;
};

// Rebuilds the plan of a journalled attempt, whose remedy may no longer be in the config.
Plan plan_of(const PassState& pass, const JournalEntry& entry) {
  const Remedy* remedy = pass.settings.find_remedy(entry.remedy);
  Plan plan{remedy != nullptr ? *remedy : Remedy{entry.remedy}, entry.findings};
  if (remedy == nullptr) return plan;
  for (const Block& block : pass.closed_node_gates(plan, false)) {
    if (block.reason != "unsafe_hook") continue;
    pass.context.say(blocked_text(plan.remedy, block));
    plan.remedy.after = plan.remedy.rollback = {};
  }
  return plan;
}

}  // namespace

PassResult make_attempt(PassState& pass, const Plan& plan) { return Attempt(pass, plan).make(); }

void finish_orphan(PassState& pass) {
  const JournalEntry* entry = pass.journal.unfinished();
  if (entry == nullptr) return;
  const ProcessMark process{entry->process_id, entry->process_start};
  if (pass.now().is_in_boot_of(entry->started) && is_group_alive(process)) {
    if (pass.now().time.steady < entry->process_deadline || !end_group(process, Command().grace))
      return;
    pass.context.say(entry->remedy + " has outlived its pass and its timeout, and was ended.");
  }
  Attempt(pass, plan_of(pass, *entry)).resume();
}

void verify_after_reboot(PassState& pass) {
  const auto& pending = pass.journal.needs_reboot;
  if (!pending || pass.journal.awaits_reboot(pass.now()) || pass.journal.unfinished() != nullptr)
    return;
  const auto& uptime = pass.seen.snapshot.system.uptime;
  if (uptime && *uptime < pass.settings.boot_grace &&
      still_wrong(pass.context.host, *pending, pass.seen))
    return;
  Plan plan = plan_of(pass, *pending);
  plan.remedy.after = {};
  pass.journal.reopen_after_reboot(pass.now());
  Attempt(pass, plan).resume();
}

}  // namespace ibmedic
