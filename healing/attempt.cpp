#include "healing/attempt.h"

#include <fmt/core.h>

#include "healing/fleet_claim.h"
#include "healing/remedies/shipped.h"
#include "healing/steps.h"

namespace ibmedic {
namespace {

constexpr Duration probe_timeout = 10min;

using Objection = std::optional<std::string>;

class Attempt {
 public:
  Attempt(PassState& pass, Plan plan, std::optional<JournalEntry> draft)
      : pass_(pass),
        context_(pass.context),
        plan_(std::move(plan)),
        steps_(pass, plan_, std::move(draft)),
        rdma_lock_(context_.store.keep_collectors_off_rdma()) {}

  PassResult make() {
    const Remedy& remedy = plan_.remedy;
    const Journal past = pass_.journal;
    if (!rdma_lock_)
      return stop_at(blocks_of({{Gate::busy, GateAnswer::cannot_tell(rdma_lock_.error())}}));
    const auto baseline =
        take_baseline(context_.host, pass_.seen, remedy.disruptive ? past.unmet : std::nullopt);
    if (!baseline)
      return stop_at(blocks_of({{Gate::storage, GateAnswer::cannot_tell(baseline.error())}}));
    steps_.entry().before = *baseline;
    if (!remedy.before.empty()) {
      if (const Blocks blocks = begin_in_fleet(pass_, plan_, Step::before); !blocks.empty())
        return stop_at(blocks);
    }
    for (const Strings& command : remedy.before) {
      const auto run = steps_.run(Step::before, command, pass_.settings.step_timeout);
      if (!run.blocks.empty()) return stop_at(run.blocks);
      if (run.completion.exit_code.is(0)) continue;
      if (run.completion.exit_code.is(hook_try_later))
        return finish(Ending::blocked, "a before-step asked to be tried again later");
      conclude(Ending::failed,
               fmt::format("the before-step {} {}", command[0], result_text(run.completion)));
      return run.is_left_running ? leave_running() : carry_on();
    }

    const auto gates = read_gates_again(past);
    if (!gates && !steps_.has_begun()) return PassResult::fine;
    if (!gates)
      return finish(Ending::blocked, "the finding has gone, or is no longer this remedy's");
    Blocks blocks = blocks_of(*gates);
    if (blocks.empty()) blocks = begin_in_fleet(pass_, plan_, Step::remedy);
    if (!blocks.empty()) return stop_at(blocks);

    context_.say(fmt::format("Running {}, attempt {} of {}, for {}: {}", remedy.name,
                             past.record_of(remedy.name).attempts + 1, pass_.settings.max_attempts,
                             plan_.findings[0].check, plan_.findings[0].message));
    const auto run = steps_.run(Step::remedy, pass_.settings.command_of(remedy), remedy.timeout);
    if (!run.blocks.empty()) return stop_at(run.blocks);
    note_open_gates(*gates);
    judge_hook(run.completion);
    return run.is_left_running ? leave_running() : carry_on();
  }

  // The journal's last entry says how far the attempt got.
  void resume() {
    entry().process_id = 0;
    if (entry().verdict == Ending::running)
      conclude(Ending::interrupted, "ibmedic or the node stopped before the result was known");
    carry_on();
  }

 private:
  JournalEntry& entry() { return steps_.entry(); }

  void conclude(Ending verdict, std::string detail) {
    entry().verdict = verdict;
    entry().detail = std::move(detail);
  }

  PassResult finish(Ending verdict, std::string detail) {
    conclude(verdict, std::move(detail));
    return carry_on();
  }

  PassResult wait_at(const Blocks& blocks) {
    pass_.journal.remedies[plan_.remedy.name].blocks = blocks;
    for (const Block& block : blocks) context_.say_routine(blocked_text(plan_.remedy, block));
    return PassResult::waiting;
  }

  PassResult stop_at(const Blocks& blocks) {
    if (!steps_.has_begun()) return wait_at(blocks);
    pass_.journal.remedies[plan_.remedy.name].blocks = entry().blocks = blocks;
    return finish(Ending::blocked,
                  fmt::format("{}: {}", name_of(blocks[0].reason), blocks[0].detail));
  }

  PassResult leave_running() {
    context_.say(plan_.remedy.name + " has a process that cannot be ended, so its steps wait.");
    return PassResult::waiting;
  }

  // Returns nothing if the remedy is no longer wanted. The operator's gate commands are slow, so
  // they run before the node is read.
  std::optional<GateReadings> read_gates_again(const Journal& past) {
    GateReadings gates = pass_.read_own_gates(plan_);
    pass_.observe();
    const auto plans = pass_.plan(past);
    const bool is_planned = std::any_of(plans.begin(), plans.end(), [&](const Plan& plan) {
      return plan.remedy.name == plan_.remedy.name;
    });
    // A before-step can hide the finding, by unloading the very module that it is about.
    if (!is_planned && (!steps_.has_begun() || !still_wrong(context_.host, entry(), pass_.seen)))
      return std::nullopt;
    Circumstances circumstances = pass_.circumstances();
    if (!is_planned) circumstances.node = facts_at_start_;
    for (const auto& more : {read_policy_gates(pass_.settings, past, circumstances, plan_),
                             pass_.read_node_gates(plan_, GateScope::all)})
      gates.insert(gates.end(), more.begin(), more.end());
    return gates;
  }

  void note_open_gates(const GateReadings& gates) {
    for (const GateReading& reading : gates) {
      if (traits_of(reading.gate).source != GateTraits::Source::policy &&
          reading.gate != Gate::gate_command)
        entry().open_gates.emplace_back(name_of(reading.gate));
    }
  }

  void judge_hook(const Completion& completion) {
    const auto& code = completion.exit_code;
    const auto shipped = [&](std::string_view prefix) {
      return shipped_hook_of(plan_.remedy) != nullptr ? shipped_lines(completion, prefix)
                                                      : Strings();
    };
    if (code) entry().exit_code = *code;
    if (code.is(0)) return conclude(Ending::healed, "the hook exited with 0");
    if (code.is(hook_try_later)) {
      // A shipped hook says so only when it has put the stack back as it was.
      const Strings users = shipped("busy");
      return users.empty() ? conclude(Ending::deferred, "the hook asked to be tried again later")
                           : conclude(Ending::blocked, "busy: " + users.back());
    }
    if (code.is(hook_needs_reboot) || code.is(reboot_needed_code))
      return conclude(Ending::reboot_required, "the hook is done, and needs a reboot");
    const Strings reasons = shipped("error");
    conclude(Ending::failed, !reasons.empty()
                                 ? reasons.back()
                                 : (code ? "the hook " : "") + result_text(completion));
  }

  std::size_t count_steps(Step step, bool only_ended) {
    return std::count_if(entry().steps.begin(), entry().steps.end(), [&](const StepRecord& record) {
      return record.step == step && !(only_ended && record.result.empty());
    });
  }

  void fail(const std::string& cause) {
    entry().detail += "; " + cause;
    entry().verdict = Ending::failed;
  }

  // Much may have changed since the pass that began the attempt, so a step that is left over passes
  // the gates anew. The limits on attempts do not apply, as this one is under way.
  Blocks gates_closed_to_resumed(Step step) {
    if (!rdma_lock_) return blocks_of({{Gate::busy, GateAnswer::cannot_tell(rdma_lock_.error())}});
    GateReadings gates =
        read_policy_gates(pass_.settings, pass_.journal, pass_.circumstances(), plan_);
    std::erase_if(gates, [&](const GateReading& reading) {
      return reading.gate != Gate::paused && reading.gate != Gate::journal &&
             (reading.gate != Gate::boot_grace || step != Step::rollback);
    });
    Blocks blocks = blocks_of(gates);
    add_blocks(blocks,
               pass_.read_node_gates(
                   plan_, step == Step::rollback ? GateScope::all : GateScope::before_steps));
    if (step != Step::rollback) return blocks;
    if (blocks.empty()) blocks = blocks_of(pass_.read_own_gates(plan_));
    if (blocks.empty()) blocks = drain_for_rollback(pass_, plan_);
    return blocks.empty() ? begin_in_fleet(pass_, plan_, step) : blocks;
  }

  // Runs those of the commands that have not ended yet, including one that was cut short. A failure
  // of one does not keep the others from running. Returns false if they have to wait.
  bool run_rest(Step step, const Commands& commands, Duration timeout) {
    for (std::size_t index = count_steps(step, true); index < commands.size(); ++index) {
      // A step may kill the pass itself. So the steps are given up once there have been more than
      // twice as many starts as there are commands.
      if (count_steps(step, false) > 2 * commands.size()) {
        fail(fmt::format("the {} steps were not run", name_of(step)));
        break;
      }
      StepRunner::Run run{.blocks = steps_.is_resumed() ? gates_closed_to_resumed(step) : Blocks()};
      if (run.blocks.empty()) run = steps_.run(step, commands[index], timeout);
      if (!run.blocks.empty()) {
        wait_at(run.blocks);
        return false;
      }
      if (run.completion.exit_code.is(0)) continue;
      entry().detail += fmt::format("; the {} step {} {}", name_of(step), commands[index][0],
                                    result_text(run.completion));
      // While a reboot is due, a step that needs the new driver is bound to fail, and that does not
      // fail the attempt.
      if (entry().verdict != Ending::reboot_required) entry().verdict = Ending::failed;
      if (run.is_left_running) {
        leave_running();
        return false;
      }
    }
    return true;
  }

  PassResult carry_on() {
    const Remedy& remedy = plan_.remedy;
    const bool hook_failed = entry().verdict == Ending::failed &&
                             count_steps(Step::remedy, true) > 0 && entry().exit_code != 0 &&
                             count_steps(Step::after, false) == 0;
    if ((hook_failed && !run_rest(Step::rollback, remedy.rollback, remedy.timeout)) ||
        !run_rest(Step::after, remedy.after, pass_.settings.step_timeout))
      return PassResult::waiting;
    // An entry of release 0.1.0 does not say how many there were.
    const bool is_configured = pass_.settings.find_remedy(remedy.name) != nullptr;
    const auto owed = static_cast<std::size_t>(entry().after_steps.value_or(is_configured ? 0 : 1));
    if (remedy.after.size() < owed && count_steps(Step::after, true) < owed) {
      fail("its after-steps have left the config, and were not run");
      entry().after_steps = 0;
    }
    pass_.save();
    rdma_lock_ = {};
    return verify_and_end();
  }

  PassResult verify_and_end() {
    pass_.observe();
    Ending ending = entry().verdict;
    std::string detail = entry().detail;
    Objection harm;
    if (ending == Ending::healed) {
      Objection wrong = wait_out(still_wrong);
      if (!wrong) wrong = probe();
      ending = wrong ? Ending::failed : Ending::healed;
      detail = wrong ? detail + ", but " + *wrong : "the finding has cleared";
    } else if (ending == Ending::interrupted && count_steps(Step::remedy, false) > 0 &&
               !still_wrong(context_.host, entry(), pass_.seen) && !probe()) {
      ending = Ending::healed;
      detail += ", and the finding has cleared";
    } else if (ending == Ending::deferred || ending == Ending::blocked) {
      // Steps have run, so the node goes back into service only if they have left it whole.
      harm = wait_out(harm_done);
      if (harm) detail += "; " + *harm;
    }
    entry().driver_after = driver_text(pass_.seen.snapshot);
    context_.say(fmt::format("{}: {}: {}", plan_.remedy.name, name_of(ending), detail));
    pass_.journal.end_attempt(ending, std::move(detail), pass_.now(), harm.has_value());
    pass_.has_ended_attempt = true;
    if (ending == Ending::healed) return PassResult::fine;
    return ending == Ending::failed ? PassResult::failed : PassResult::waiting;
  }

  // Looks at the node until the objection has gone, for up to healing.verify_timeout.
  Objection wait_out(Objection (*judge)(Host&, const JournalEntry&, const Observation&)) {
    const Duration deadline = pass_.now().time.steady + pass_.settings.verify_timeout;
    for (Duration pause = 100ms;; pause = std::min<Duration>(pause * 2, 5s)) {
      Objection wrong = judge(context_.host, entry(), pass_.seen);
      const Duration left = deadline - pass_.now().time.steady;
      if (!wrong || left <= 0ms) return wrong;
      context_.system.sleep(std::min(pause, left));
      pass_.observe();
    }
  }

  // A probe that finds the port in use has moved no data, and so proves nothing.
  Objection probe() {
    if (!plan_.remedy.probe) return std::nullopt;
    const auto run = steps_.run(Step::probe, context_.probe_command, probe_timeout);
    if (run.completion.exit_code.is(0)) return std::nullopt;
    return "`ibmedic probe` " + result_text(run.completion) + ": " +
           printable(split(run.completion.output, '\n')[0], 400);
  }

  PassState& pass_;
  const PassContext& context_;
  const Plan plan_;
  const NodeFacts facts_at_start_ = pass_.seen.facts;
  StepRunner steps_;
  Result<std::unique_ptr<FileLock>> rdma_lock_;
};

// Rebuilds the plan of a journalled attempt, whose remedy may no longer be in the config.
Plan plan_of(const HealingSettings& settings, const JournalEntry& entry) {
  const Remedy* remedy = settings.find_remedy(entry.remedy);
  Plan plan{remedy != nullptr ? *remedy : Remedy{entry.remedy}, entry.findings};
  plan.remedy.disruptive = entry.disruptive;
  return plan;
}

}  // namespace

PassResult make_attempt(PassState& pass, const Plan& plan) {
  return Attempt(pass, plan, pass.entry_for(plan)).make();
}

void finish_orphan(PassState& pass) {
  const JournalEntry* entry = pass.journal.unfinished();
  if (entry == nullptr) return;
  if (is_step_running(pass.journal, pass.context.system)) {
    if (pass.now().time.steady < entry->process_deadline ||
        !pass.context.system.end({entry->process_id, entry->process_start}))
      return;
    pass.context.say(entry->remedy + " has outlived its pass and its timeout, and was ended.");
  }
  if (!pass.context.store.is_in_use().is(false)) return;
  Attempt(pass, plan_of(pass.settings, *entry), std::nullopt).resume();
}

void verify_after_reboot(PassState& pass) {
  const auto& pending = pass.journal.needs_reboot;
  if (!pending || pass.journal.awaits_reboot(pass.now()) || pass.journal.unfinished() != nullptr)
    return;
  const auto& uptime = pass.seen.snapshot.system.uptime;
  if ((!uptime || *uptime < pass.settings.boot_grace) &&
      still_wrong(pass.context.host, *pending, pass.seen))
    return;
  Plan plan = plan_of(pass.settings, *pending);
  plan.remedy.after = {};
  pass.journal.reopen_after_reboot(pass.now());
  Attempt(pass, plan, std::nullopt).resume();
}

}  // namespace ibmedic
