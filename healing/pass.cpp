#include "healing/pass.h"

#include <fmt/core.h>

#include <thread>

#include "healing/gates.h"
#include "healing/hook.h"

namespace ibmedic {
namespace {

// Ends an attempt whose pass has died, unless its hook is still at work. The lock is held.
void close_orphan(Journal& journal, const Moment& now) {
  const JournalEntry* entry = journal.unfinished();
  if (entry == nullptr || is_group_alive({entry->process_id, entry->process_start})) return;
  journal.end_attempt(Ending::interrupted,
                      "ibmedic or the node stopped before the result was known", now);
}

std::string output_tail(std::string_view output) {
  output.remove_prefix(output.size() - std::min(output.size(), Journal::output_limit));
  Strings lines;
  for (const std::string_view line : split(trim(output), '\n'))
    lines.push_back(printable(line, Journal::output_limit));
  return join(lines, "\n");
}

class Pass {
 public:
  Pass(const PassContext& context, Journal journal)
      : context_(context), journal_(std::move(journal)), saved_text_(to_text(journal_)) {}

  PassResult run() {
    seen_ = context_.observe();
    if (journal_.is_of_other_machine(seen_.snapshot.system.machine)) {
      const auto kept = context_.store.set_aside(now().time.wall);
      context_.say(kept ? "The journal came from another machine, and is kept as " + *kept + "."
                        : kept.error().message);
      if (!kept) return PassResult::failed;
      journal_ = {};
      saved_text_ = to_text(journal_);
    }
    close_orphan(journal_, now());
    std::vector<Plan> plans = make_plans();
    for (auto& [name, record] : journal_.remedies) record.blocks.clear();
    for (const Plan& plan : plans) journal_.remedies[plan.remedy.name].blocks = plan.blocks;
    if (plans.empty()) return finish(say_nothing_to_do());
    if (context_.settings.mode == HealingMode::dry_run) {
      for (const Plan& plan : plans) rehearse(plan);
      return finish(PassResult::fine);
    }
    for (const Plan& plan : plans) {
      if (plan.blocks.empty()) return finish(attempt(plan));
      for (const Block& block : plan.blocks) {
        context_.say_routine(
            fmt::format("{} is blocked ({}): {}", plan.remedy.name, block.reason, block.detail));
      }
    }
    return finish(PassResult::waiting);
  }

 private:
  Moment now() const { return {context_.host.now(), moment_of(seen_.snapshot).boot_id}; }

  std::vector<Plan> make_plans() {
    std::vector<Finding> findings = seen_.assessment.findings;
    std::erase_if(findings, [&](const Finding& finding) {
      return context_.only_checks && !contains(*context_.only_checks, finding.check);
    });
    auto plans =
        plan_repairs(context_.settings, journal_, findings, {now(), context_.store.is_paused()});
    if (plans.empty()) return plans;
    // The exporter's own brief use of a device must not pass for a job's.
    const auto hands_off = context_.store.keep_collectors_off_rdma();
    for (Plan& plan : plans) {
      for (Block& block : closed_node_gates(context_.host, plan)) {
        block.from_node = true;
        plan.blocks.push_back(std::move(block));
      }
    }
    return plans;
  }

  PassResult say_nothing_to_do() const {
    for (const Remedy& remedy : context_.settings.remedies) {
      for (const std::string& check : remedy.checks) {
        const CheckResult* result = seen_.assessment.result_of(check);
        if (result == nullptr || result->status != Status::unknown) continue;
        context_.say(fmt::format("{} is unknown, which starts no remedy: {}", check,
                                 result->unknown_because));
        return PassResult::waiting;
      }
    }
    context_.say_routine("Nothing to repair: no finding has a remedy.");
    return PassResult::fine;
  }

  Outcome save() {
    if (to_text(journal_) == saved_text_) return done;
    journal_.machine.learn(seen_.snapshot.system.machine);
    Outcome saved = context_.store.save(journal_);
    if (saved) saved_text_ = to_text(journal_);
    return saved;
  }

  PassResult finish(PassResult result) {
    const Outcome saved = save();
    if (saved) return result;
    context_.say("The journal cannot be written: " + saved.error().message);
    return PassResult::failed;
  }

  JournalEntry entry_for(const Plan& plan) const {
    return {.remedy = plan.remedy.name,
            .started = now(),
            .findings = plan.findings,
            .command = plan.remedy.command,
            .blocks = plan.blocks,
            .driver_before = driver_text(seen_.snapshot),
            .ports_before = active_ports(seen_.snapshot)};
  }

  void rehearse(const Plan& plan) {
    context_.say(fmt::format("Dry run: {} would run `{}` for {}: {}", plan.remedy.name,
                             join(plan.remedy.command, " "), plan.findings[0].check,
                             plan.findings[0].message));
    for (const Block& block : plan.blocks) {
      context_.say(fmt::format("Dry run: {} would be blocked ({}): {}", plan.remedy.name,
                               block.reason, block.detail));
    }
    // Repeats would push the real attempts out of the journal.
    const auto last =
        std::find_if(journal_.entries.rbegin(), journal_.entries.rend(),
                     [&](const JournalEntry& entry) { return entry.remedy == plan.remedy.name; });
    const auto same_check = [](const Finding& one, const Finding& other) {
      return one.check == other.check;
    };
    const auto same_reason = [](const Block& one, const Block& other) {
      return one.reason == other.reason;
    };
    const bool repeat = last != journal_.entries.rend() && last->ending == Ending::dry_run &&
                        last->command == plan.remedy.command &&
                        std::equal(plan.findings.begin(), plan.findings.end(),
                                   last->findings.begin(), last->findings.end(), same_check) &&
                        std::equal(plan.blocks.begin(), plan.blocks.end(), last->blocks.begin(),
                                   last->blocks.end(), same_reason);
    if (repeat || journal_.unfinished() != nullptr) return;
    JournalEntry entry = entry_for(plan);
    entry.ending = Ending::dry_run;
    journal_.add(std::move(entry));
  }

  PassResult attempt(const Plan& plan) {
    const int number = journal_.record_of(plan.remedy.name).attempts + 1;
    bool begun = false;
    Command command = hook_command(plan, number, context_.rootfs);
    command.before_start = [&](const ProcessMark& process) {
      const Journal before = journal_;
      JournalEntry entry = entry_for(plan);
      entry.process_id = process.id;
      entry.process_start = process.start_ticks;
      journal_.begin_attempt(std::move(entry));
      Outcome saved = save();
      begun = static_cast<bool>(saved);
      if (!begun) journal_ = before;
      return saved;
    };
    context_.say(fmt::format("Running {}, attempt {} of {}, for {}: {}", plan.remedy.name, number,
                             context_.settings.max_attempts, plan.findings[0].check,
                             plan.findings[0].message));
    auto hands_off = context_.store.keep_collectors_off_rdma();
    const Completion completion = hands_off ? run_command(command) : Completion{hands_off.error()};
    hands_off = {};
    if (!begun) {
      context_.say(fmt::format("{} did not start: {}", plan.remedy.name,
                               completion.exit_code.error().message));
      return PassResult::failed;
    }
    JournalEntry& entry = journal_.entries.back();
    if (completion.exit_code) entry.exit_code = *completion.exit_code;
    entry.output = output_tail(completion.output);
    save();

    auto [ending, detail] = judge(completion.exit_code);
    entry.driver_after = driver_text(seen_.snapshot);
    context_.say(fmt::format("{}: {}: {}", plan.remedy.name, name_of(ending), detail));
    journal_.end_attempt(ending, std::move(detail), now());
    if (ending == Ending::healed) return PassResult::fine;
    return ending == Ending::failed ? PassResult::failed : PassResult::waiting;
  }

  std::pair<Ending, std::string> judge(const Result<int>& exit_code) {
    seen_ = context_.observe();
    if (!exit_code) return {Ending::failed, exit_code.error().message};
    if (*exit_code == hook_try_later)
      return {Ending::deferred, "the hook asked to be tried again later"};
    if (*exit_code == hook_needs_reboot)
      return {Ending::reboot_required, "the hook is done, and needs a reboot"};
    if (*exit_code != 0)
      return {Ending::failed, fmt::format("the hook exited with {}", *exit_code)};

    const Duration deadline = context_.host.now().steady + context_.settings.verify_timeout;
    for (Duration pause = 100ms;; pause = std::min<Duration>(pause * 2, 5s)) {
      const auto wrong = still_wrong(journal_.entries.back(), seen_);
      if (!wrong) return {Ending::healed, "the finding has cleared"};
      const Duration left = deadline - context_.host.now().steady;
      if (left <= 0ms) return {Ending::failed, "the hook exited with 0, but " + *wrong};
      std::this_thread::sleep_for(std::min(pause, left));
      seen_ = context_.observe();
    }
  }

  const PassContext& context_;
  Journal journal_;
  std::string saved_text_;
  Observation seen_;
};

}  // namespace

Moment moment_of(const Snapshot& snapshot) {
  return {snapshot.taken_at, snapshot.system.boot_id.or_empty()};
}

bool is_hook_running(const Journal& journal) {
  const JournalEntry* entry = journal.unfinished();
  return entry != nullptr && !entry->exit_code &&
         is_group_alive({entry->process_id, entry->process_start});
}

bool awaits_reboot(const Journal& journal, const Snapshot& snapshot) {
  return !journal.is_of_other_machine(snapshot.system.machine) &&
         journal.awaits_reboot(moment_of(snapshot));
}

PassResult run_pass(const PassContext& context) {
  if (!context.settings.has_work()) {
    context.say(context.settings.mode == HealingMode::off ? "Healing is off."
                                                          : "No remedy is configured.");
    return PassResult::fine;
  }
  const auto lock = context.store.lock();
  if (!lock && lock.error().cause == Cause::timed_out) {
    context.say_routine("Healing is blocked (running): another pass is at work.");
    return PassResult::waiting;
  }
  auto journal = lock ? context.store.load() : lock.error();
  if (!journal) {
    context.say("Healing is blocked (journal): " + journal.error().message);
    return PassResult::failed;
  }
  return Pass(context, std::move(*journal)).run();
}

Result<std::string> reset_healing(const HealingStore& store, const Instant& now) {
  const auto lock = store.lock();
  if (!lock) return lock.error();
  std::string message = "Every remedy has its attempts back.";
  auto journal = store.load();
  if (!journal) {
    if (journal.error().cause != Cause::invalid) return journal.error();
    const auto kept = store.set_aside(now.wall);
    if (!kept) return kept.error();
    message += " The damaged journal is kept as " + *kept + ".";
    journal = Journal();
  }
  close_orphan(*journal, {now});
  if (const JournalEntry* entry = journal->unfinished()) {
    return failure(fmt::format("the hook of {} is still running, as process {}", entry->remedy,
                               entry->process_id));
  }
  journal->reset({now});
  if (const Outcome saved = store.save(*journal); !saved) return saved.error();
  return message;
}

}  // namespace ibmedic
