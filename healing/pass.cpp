#include "healing/pass.h"

#include <fmt/core.h>

#include "healing/attempt.h"
#include "healing/dry_run.h"
#include "healing/fleet_claim.h"
#include "healing/gates/gates.h"
#include "healing/remedies/shipped.h"

namespace ibmedic {
namespace {

constexpr std::string_view sentinel_text = "*** System restart required by ibmedic ***\n";

class Pass {
 public:
  Pass(const PassContext& context, Journal journal)
      : context_(context), pass_(context, std::move(journal)), journal_(pass_.journal) {}

  PassResult run() {
    pass_.observe();
    if (journal_.is_of_other_machine(pass_.seen.snapshot.system.machine)) {
      const auto kept = context_.store.set_aside(pass_.now().time.wall);
      context_.say(kept ? "The journal came from another machine, and is kept as " + *kept + "."
                        : kept.error().message);
      if (!kept) return PassResult::failed;
      pass_.start_afresh();
    }
    finish_orphan(pass_);
    verify_after_reboot(pass_);
    follow_spells();
    settle_claim(pass_, true);
    const PassResult result = repair();
    settle_claim(pass_, is_draining_);
    signal_reboot();
    const Outcome saved = pass_.save();
    if (saved) return result;
    context_.say("The journal cannot be written: " + saved.error().message);
    return PassResult::failed;
  }

 private:
  bool is_dry_run() const { return context_.settings.mode == HealingMode::dry_run; }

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

  // Adds to the plan the closed gates that need a look at the node, and then those that run a
  // program. Returns true if a shipped hook's precondition fails, so that the next remedy is tried
  // in its place.
  bool look_closer(Plan& plan, Strings& details) {
    const auto add = [&](const std::vector<Block>& more) {
      plan.blocks.insert(plan.blocks.end(), more.begin(), more.end());
    };
    const auto is_closed = [&](std::string_view reason) {
      return std::any_of(plan.blocks.begin(), plan.blocks.end(),
                         [&](const Block& block) { return block.reason == reason; });
    };
    if (is_closed("running")) return false;
    {
      const auto hands_off = context_.store.keep_collectors_off_rdma();
      for (const Block& block :
           pass_.closed_node_gates(plan, is_dry_run() || plan.remedy.before.empty())) {
        if (is_dry_run() || context_.coordinator == nullptr || !may_open_by_draining(block.reason))
          add({block});
      }
    }
    const bool is_out =
        is_closed("unsafe_hook") || is_closed("cannot_help") || is_closed(precondition_gate);
    if (is_out || (!plan.blocks.empty() && !is_dry_run())) return false;
    if (is_dry_run()) add(closed_fleet_gates(pass_, plan));
    add(pass_.closed_own_gates(plan));
    if (shipped_hook_of(plan.remedy) == nullptr || (!plan.blocks.empty() && !is_dry_run()))
      return false;

    const Completion completion =
        run_command(pass_.command_for(plan, Step::check, context_.settings.command_of(plan.remedy),
                                      context_.settings.step_timeout));
    details = shipped_lines(completion, "plan");
    if (completion.exit_code.is(0)) return false;
    const Strings reasons = shipped_lines(completion, "error");
    const Block lack{std::string(precondition_gate),
                     reasons.empty() ? "its check " + result_text(completion) : reasons.back(),
                     true};
    journal_.remedies[plan.remedy.name].blocks = {lack};
    context_.say_routine(fmt::format("{} is passed over: {}", plan.remedy.name, lack.detail));
    return true;
  }

  PassResult repair() {
    for (auto& [name, record] : journal_.remedies) record.blocks.clear();
    std::vector<Plan> plans;
    std::map<std::string, Strings> details;
    do {
      plans = pass_.plan(journal_);
    } while (std::any_of(plans.begin(), plans.end(),
                         [&](Plan& plan) { return look_closer(plan, details[plan.remedy.name]); }));
    if (plans.empty()) return say_nothing_to_do();

    for (const Plan& plan : plans) journal_.remedies[plan.remedy.name].blocks = plan.blocks;
    // This is decided once for the whole pass. If the drain timed out between two such questions,
    // it would be called off with no journal entry, and then start again.
    const bool is_overdue = is_drain_overdue();
    for (Plan& plan : plans) {
      if (is_dry_run()) {
        run_dry(pass_, plan, details[plan.remedy.name]);
        continue;
      }
      if (plan.blocks.empty()) {
        if (plan.remedy.disruptive && is_overdue) return give_slot_back(plan);
        if (const auto result = drain_and_attempt(plan)) return *result;
      }
      // A drain can take hours, so it is kept while the only closed gates are those that open by
      // themselves, such as a package manager at work.
      is_draining_ |= plan.remedy.disruptive && !is_overdue &&
                      std::all_of(plan.blocks.begin(), plan.blocks.end(), [](const Block& block) {
                        return block.from_node && block.reason != precondition_gate;
                      });
      for (const Block& block : plan.blocks) context_.say_routine(blocked_text(plan.remedy, block));
    }
    return is_dry_run() ? PassResult::fine : PassResult::waiting;
  }

  bool is_drain_overdue() const {
    const auto& claim = journal_.claim;
    return claim && claim->stage == ClaimStage::draining && context_.coordinator != nullptr &&
           elapsed(claim->since, pass_.now()) >= context_.coordinator->drain_timeout();
  }

  PassResult give_slot_back(const Plan& plan) {
    const std::string detail =
        "the node was not idle within " + format_duration(context_.coordinator->drain_timeout());
    journal_.add(pass_.entry_for(plan));
    journal_.end_attempt(Ending::blocked, detail, pass_.now());
    context_.say(plan.remedy.name + " gives its slot back: " + detail);
    return PassResult::waiting;
  }

  // Returns nothing while the cluster or a job keeps the attempt waiting. The plan's blocks then
  // say why.
  std::optional<PassResult> drain_and_attempt(Plan& plan) {
    journal_.remedies[plan.remedy.name].blocks = plan.blocks = drain_for(pass_, plan);
    if (!plan.blocks.empty()) return std::nullopt;
    const PassResult result = make_attempt(pass_, plan);
    is_draining_ |= plan.remedy.disruptive && result == PassResult::waiting;
    return result;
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

  // Writes or removes the file that asks for a reboot. A package update may have written that file
  // too, and its request is left alone.
  void signal_reboot() {
    const bool wanted = wants_reboot_signal(journal_, pass_.seen.assessment, pass_.now());
    if (is_dry_run() || wanted == journal_.reboot_signalled) return;
    const std::string path = path_in_root(context_.rootfs, context_.settings.reboot_sentinel);
    const auto present = read_own_file(path, attribute_limit);
    Outcome outcome = done;
    if (wanted && present.absent()) {
      outcome = make_directories(path.substr(0, path.rfind('/') + 1)).then([&](auto /*made*/) {
        return replace_file(path, sentinel_text, Audience::everyone, Durability::cached);
      });
    } else if (!wanted && present.is(sentinel_text)) {
      outcome = remove_file(path);
    }
    if (outcome) journal_.reboot_signalled = wanted;
    if (!outcome) context_.say(outcome.error().message);
  }

  const PassContext& context_;
  PassState pass_;
  Journal& journal_;
  bool is_draining_ = false;
};

}  // namespace

Moment moment_of(const Snapshot& snapshot) {
  return {snapshot.taken_at, snapshot.system.boot_id.or_empty()};
}

bool is_hook_running(const Journal& journal) {
  const JournalEntry* entry = journal.unfinished();
  return entry != nullptr && is_group_alive({entry->process_id, entry->process_start});
}

bool awaits_reboot(const Journal& journal, const Snapshot& snapshot) {
  return !journal.is_of_other_machine(snapshot.system.machine) &&
         journal.awaits_reboot(moment_of(snapshot));
}

std::string blocked_text(const Remedy& remedy, const Block& block) {
  return fmt::format("{} is blocked ({}): {}", remedy.name, block.reason, block.detail);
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

Result<std::string> reset_healing(const HealingStore& store, const Instant& now) {
  // A failure shows in the journal and the cluster a moment before its pass ends, so a reset that
  // follows at once has to wait for the lock.
  const auto lock = store.lock(10s);
  if (!lock && lock.error().cause == Cause::timed_out)
    return failure("a pass is at work, so nothing was reset; try again when it has ended");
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
  if (const JournalEntry* entry = journal->unfinished()) {
    if (is_hook_running(*journal))
      return failure(fmt::format("the hook of {} is still running, as process {}", entry->remedy,
                                 entry->process_id));
    message += " An attempt had been cut short, and its after-steps have not been run.";
    journal->end_attempt(Ending::interrupted, "it was cut short, and closed by a reset", {now});
  }
  journal->reset({now});
  if (const Outcome saved = store.save(*journal); !saved) return saved.error();
  return message;
}

}  // namespace ibmedic
