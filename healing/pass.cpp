#include "healing/pass.h"

#include <fmt/core.h>

#include "healing/attempt.h"
#include "healing/dry_run.h"
#include "healing/fleet_claim.h"
#include "healing/planning.h"

namespace ibmedic {
namespace {

class Pass {
 public:
  Pass(const PassContext& context, Journal journal)
      : context_(context), pass_(context, std::move(journal)), journal_(pass_.journal) {}

  PassResult run() {
    pass_.observe();
    const bool is_foreign = journal_.is_of_other_machine(pass_.seen.snapshot.system.machine);
    if (context_.settings.mode == HealingMode::dry_run) return run_dry(is_foreign);
    if (is_foreign && !set_journal_aside()) return PassResult::failed;
    if (journal_.unfinished() == nullptr && is_stray_repair_at_work()) return PassResult::waiting;

    finish_orphan(pass_);
    verify_after_reboot(pass_);
    follow_spells();
    // The slot of an attempt that has ended is given back before another is asked for.
    if (const auto& claim = journal_.claim;
        claim && claim->stage != ClaimStage::draining && !claim->is_settled)
      settle();
    const bool is_overdue = is_drain_overdue(pass_);
    PassResult result = repair(is_overdue);
    if (review_drain(pass_, is_overdue)) result = PassResult::waiting;
    settle();
    signal_reboot();
    return save(result);
  }

 private:
  PassResult save(PassResult result) {
    const Outcome saved = pass_.save();
    if (saved) return result;
    context_.say("The journal cannot be written: " + saved.error().message);
    return PassResult::failed;
  }

  // It finishes no attempt and tells the cluster nothing, since a dry run must change nothing.
  PassResult run_dry(bool is_foreign) {
    if (is_foreign) pass_.start_afresh();
    const Journal before = journal_;
    const auto plans = check_plans(pass_, Depth::for_person);
    for (const CheckedPlan& checked : plans) describe_dry_run(pass_, checked);
    const PassResult result = plans.empty() ? say_nothing_to_do() : PassResult::fine;
    if (is_foreign || before.unfinished() != nullptr) return result;
    journal_.gate_memory = before.gate_memory;
    // A drain is kept or given up by the gates that the last real pass found closed.
    if (before.claim) journal_.remedies = before.remedies;
    return save(result);
  }

  bool set_journal_aside() {
    const auto kept = context_.store.set_aside(pass_.now().time.wall);
    context_.say(kept ? "The journal came from another machine, and is kept as " + *kept + "."
                      : kept.error().message);
    if (kept) pass_.start_afresh();
    return static_cast<bool>(kept);
  }

  // The journal and the lock file can be removed while a repair runs.
  bool is_stray_repair_at_work() const {
    const auto is_in_use = context_.store.is_in_use();
    if (is_in_use.is(false)) return false;
    context_.say_routine("Healing is blocked (running): " +
                         (is_in_use ? "a repair is at work that the journal does not know of."
                                    : "cannot tell: " + is_in_use.error().message));
    return true;
  }

  void follow_spells() {
    if (journal_.unfinished() != nullptr) return;
    const RemedyRecords before = journal_.remedies;
    journal_.remedies =
        follow_healthy_spells(context_.settings, before, pass_.seen.assessment, pass_.now());
    for (const auto& [name, record] : before) {
      if (record.attempts == journal_.record_of(name).attempts) continue;
      journal_.unmet.reset();
      journal_.add({.remedy = name,
                    .ending = Ending::reset,
                    .detail = "it has its attempts back after " +
                              format_duration(context_.settings.rearm_after) + " of health",
                    .started = pass_.now()});
    }
  }

  PassResult repair(bool is_drain_overdue) {
    auto plans = check_plans(pass_, Depth::for_attempt);
    if (plans.empty()) return say_nothing_to_do();
    for (CheckedPlan& checked : plans) {
      Plan& plan = checked.plan;
      if (plan.blocks.empty()) {
        if (plan.remedy.disruptive && is_drain_overdue) continue;
        plan.blocks = drain_for(pass_, plan, checked.waits_for_jobs);
        journal_.remedies[plan.remedy.name].blocks = plan.blocks;
        if (plan.blocks.empty()) return make_attempt(pass_, plan);
      }
      for (const Block& block : plan.blocks) context_.say_routine(blocked_text(plan.remedy, block));
    }
    return PassResult::waiting;
  }

  void settle() {
    // The incidents are not updated during an attempt, so the node is read again before its marks
    // are set.
    if (std::exchange(pass_.has_ended_attempt, false) && context_.coordinator != nullptr &&
        pass_.save())
      pass_.observe();
    settle_claim(pass_);
  }

  PassResult say_nothing_to_do() const {
    for (const Remedy& remedy : context_.settings.remedies) {
      for (const std::string& check : remedy.checks) {
        const CheckResult* result = pass_.seen.assessment.result_of(check);
        if (result == nullptr || result->status != Status::unknown) continue;
        context_.say(fmt::format("{} is unknown, which starts no remedy: {}", check,
                                 result->unknown_because));
        return PassResult::waiting;
      }
    }
    if (journal_.unfinished() != nullptr) {
      context_.say_routine("Healing is blocked (running): the last attempt has not ended.");
      return PassResult::waiting;
    }
    context_.say_routine("Nothing to repair: no finding has a remedy.");
    return PassResult::fine;
  }

  void signal_reboot() {
    const bool wanted = wants_reboot_signal(journal_, pass_.seen.assessment, pass_.now());
    if (wanted == journal_.reboot_signalled) return;
    const Outcome outcome =
        context_.system.signal_reboot(context_.settings.reboot_sentinel, wanted);
    if (outcome) journal_.reboot_signalled = wanted;
    if (!outcome) context_.say(outcome.error().message);
  }

  const PassContext& context_;
  PassState pass_;
  Journal& journal_;
};

}  // namespace

Moment moment_of(const Snapshot& snapshot) {
  return {snapshot.taken_at, snapshot.system.boot_id.or_empty()};
}

bool is_step_running(const Journal& journal, System& system) {
  const JournalEntry* entry = journal.unfinished();
  return entry != nullptr && entry->process_id != 0 &&
         system.is_alive({entry->process_id, entry->process_start});
}

bool is_repair_at_work(const HealingStore& store, const Journal& journal, System& system) {
  return !store.is_in_use().is(false) || is_step_running(journal, system);
}

bool awaits_reboot(const Journal& journal, const Snapshot& snapshot) {
  return !journal.is_of_other_machine(snapshot.system.machine) &&
         journal.awaits_reboot(moment_of(snapshot));
}

std::string blocked_text(const Remedy& remedy, const Block& block) {
  return fmt::format("{} is blocked ({}): {}", remedy.name, name_of(block.reason), block.detail);
}

PassResult run_pass(const PassContext& context) {
  if (!context.settings.has_work()) {
    context.say(context.settings.mode == HealingMode::off ? "Healing is off."
                                                          : "No remedy is configured.");
    return PassResult::fine;
  }
  const auto lock = context.store.lock(0ms);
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

Result<std::string> reset_healing(const HealingStore& store, System& system, const Instant& now) {
  // A failure shows in the journal and the cluster a moment before its pass ends, so a reset that
  // follows at once has to wait for the lock.
  const auto lock = store.lock(10s);
  if (!lock && lock.error().cause == Cause::timed_out)
    return failure("a pass is at work, so nothing was reset; try again when it has ended");
  if (!lock) return lock.error();
  auto journal = store.load();
  if (is_step_running(journal.or_empty(), system)) {
    const JournalEntry& entry = *journal->unfinished();
    return failure(fmt::format("the hook of {} is still running, as process {}", entry.remedy,
                               entry.process_id));
  }
  if (!store.is_in_use().is(false))
    return failure("a repair may still be at work, so nothing was reset");

  std::string message = "Every remedy has its attempts back.";
  if (!journal) {
    if (journal.error().cause != Cause::invalid) return journal.error();
    const auto kept = store.set_aside(now.wall);
    if (!kept) return kept.error();
    message += " The damaged journal is kept as " + *kept + ".";
    journal = Journal();
  }
  if (journal->unfinished() != nullptr) {
    message += " An attempt had been cut short, and its after-steps have not been run.";
    journal->end_attempt(Ending::interrupted, "it was cut short, and closed by a reset", {now});
  }
  journal->reset({now});
  if (const Outcome saved = store.save(*journal); !saved) return saved.error();
  return message;
}

}  // namespace ibmedic
