#include "healing/fleet_claim.h"

namespace ibmedic {
namespace {

using Work = Coordinator::Work;

Work work_of(const Plan& plan) { return plan.remedy.disruptive ? Work::disruptive : Work::gentle; }

bool is_draining(const Journal& journal) {
  return journal.claim && journal.claim->stage == ClaimStage::draining;
}

// The sum of all the steps' timeouts, with a margin in case the pass has to be started again.
Duration longest_attempt(const HealingSettings& settings, const Remedy& remedy) {
  const auto steps =
      remedy.before.size() + remedy.after.size() + remedy.gates.size() + settings.gates.size();
  return remedy.timeout * static_cast<int>(1 + remedy.rollback.size()) +
         settings.step_timeout * static_cast<int>(steps + 1) + settings.verify_timeout;
}

// The node's mark is the record, since the journal may be lost and an administrator may have put a
// failed node back into service.
bool has_failed_before(const std::optional<FleetClaim>& claim, bool is_marked_unverified) {
  if (!claim) return is_marked_unverified;
  return claim->has_failed && (is_marked_unverified || !claim->is_settled);
}

Blocks remember_refusal(PassState& pass, const Coordinator::Answer& answer) {
  Blocks blocks = blocks_of(answer.gates);
  if (!blocks.empty() && answer.rest > 0ms)
    pass.journal.fleet_rest = {pass.now(), answer.rest, blocks[0]};
  return blocks;
}

// Asks whether the node may take a slot. Running jobs do not prevent that.
Blocks ask_for_slot(PassState& pass, Work work, Coordinator::Answer& answer) {
  if (const auto& rest = pass.journal.fleet_rest;
      rest && elapsed(rest->since, pass.now()) < rest->length)
    return {rest->block};
  pass.journal.fleet_rest.reset();
  answer = pass.context.coordinator->look(work);
  std::erase_if(answer.gates, [](const GateReading& each) { return each.gate == Gate::draining; });
  return remember_refusal(pass, answer);
}

Blocks claim_and_drain(PassState& pass, const Plan& plan, Work work, bool is_unverified) {
  Journal& journal = pass.journal;
  const auto before = journal.claim;
  if (!is_draining(journal))
    journal.claim = {.since = pass.now(), .has_failed = has_failed_before(before, is_unverified)};
  // What the node had before its failure was lost with the journal. An empty baseline excuses no
  // critical finding.
  if (!before && is_unverified && !journal.unmet) journal.unmet = Baseline();
  journal.claim->remedy = plan.remedy.name;
  journal.claim->checks.clear();
  for (const Finding& finding : plan.findings) {
    if (!contains(journal.claim->checks, finding.check))
      journal.claim->checks.push_back(finding.check);
  }
  if (const Outcome saved = pass.save(); !saved) {
    journal.claim = before;
    return blocks_of({{Gate::journal, GateAnswer::closed(saved.error().message)}});
  }
  return remember_refusal(pass, pass.context.coordinator->drain(work));
}

// A claim of release 0.1.0 names no checks, and may be for any.
bool is_for_unknown_check(const PassState& pass, const FleetClaim& claim) {
  const Assessment& assessment = pass.seen.assessment;
  for (const Remedy& remedy : pass.settings.remedies) {
    for (const std::string& check : remedy.checks) {
      const CheckResult* result = assessment.result_of(check);
      if (remedy.disruptive && (claim.checks.empty() || contains(claim.checks, check)) &&
          result != nullptr && result->status == Status::unknown)
        return true;
    }
  }
  return false;
}

// It is journalled as an attempt that was blocked, so that a cooldown comes before the next drain.
void give_slot_back(PassState& pass, const std::string& remedy, const std::string& cause) {
  pass.journal.add({.remedy = remedy, .disruptive = true, .started = pass.now()});
  pass.journal.end_attempt(Ending::blocked, cause, pass.now());
  pass.context.say(remedy + " gives its slot back: " + cause);
}

}  // namespace

GateReadings read_fleet_gates(const PassState& pass, const Plan& plan) {
  Coordinator* coordinator = pass.context.coordinator;
  return coordinator == nullptr ? GateReadings() : coordinator->look(work_of(plan)).gates;
}

Blocks drain_for(PassState& pass, const Plan& plan, bool waits_for_jobs) {
  if (pass.context.coordinator == nullptr || !plan.remedy.disruptive)
    return blocks_of(read_fleet_gates(pass, plan));
  Coordinator::Answer answer;
  Blocks blocks = ask_for_slot(pass, Work::disruptive, answer);
  if (blocks.empty() && waits_for_jobs && !answer.has_jobs) {
    // The last job may have ended just now. If the gates are still closed, no drain will open them.
    const auto rdma_lock = pass.context.store.keep_collectors_off_rdma();
    blocks = blocks_of(pass.read_node_gates(plan, GateScope::all));
  }
  if (!blocks.empty()) return blocks;
  return claim_and_drain(pass, plan, Work::disruptive, answer.is_unverified);
}

Blocks drain_for_rollback(PassState& pass, const Plan& plan) {
  if (pass.context.coordinator == nullptr || !plan.remedy.disruptive) return {};
  Coordinator::Answer answer;
  Blocks blocks = ask_for_slot(pass, Work::rollback, answer);
  return blocks.empty() ? claim_and_drain(pass, plan, Work::rollback, true) : blocks;
}

Blocks begin_in_fleet(PassState& pass, const Plan& plan, Step step) {
  Coordinator* coordinator = pass.context.coordinator;
  if (coordinator == nullptr) return {};
  const Work work =
      step == Step::rollback && plan.remedy.disruptive ? Work::rollback : work_of(plan);
  return blocks_of(
      coordinator->begin(work, longest_attempt(pass.settings, plan.remedy), step == Step::remedy)
          .gates);
}

bool is_drain_overdue(const PassState& pass) {
  const Coordinator* coordinator = pass.context.coordinator;
  return coordinator != nullptr && is_draining(pass.journal) &&
         elapsed(pass.journal.claim->since, pass.now()) >= coordinator->drain_timeout();
}

// A drain can take hours, so it is judged by every finding and not only by those that this pass
// was started for, and a gate that soon opens by itself does not end it.
bool review_drain(PassState& pass, bool is_overdue) {
  Journal& journal = pass.journal;
  if (!is_draining(journal) || journal.unfinished() != nullptr) return false;
  const Circumstances circumstances = pass.circumstances();
  std::string remedy = journal.claim->remedy;
  bool has_plan = false;
  bool is_kept = false;
  std::optional<Block> outlasts_jobs;
  for (Plan& plan :
       plan_repairs(pass.settings, journal, pass.seen.assessment.findings, circumstances)) {
    if (!plan.remedy.disruptive) continue;
    has_plan = true;
    if (remedy.empty()) remedy = plan.remedy.name;
    for (const Block& block : journal.record_of(plan.remedy.name).blocks) {
      if (!block.from_node) continue;
      plan.blocks.push_back(block);
      if (block.reason == Gate::busy && !block.cannot_tell) outlasts_jobs = block;
    }
    is_kept |= std::all_of(plan.blocks.begin(), plan.blocks.end(), std::mem_fn(&Block::passes));
  }
  is_kept |=
      !has_plan && !circumstances.paused.is(true) && is_for_unknown_check(pass, *journal.claim);

  if (is_kept && !is_overdue) return false;
  if (remedy.empty() || (!is_kept && !outlasts_jobs)) {
    journal.claim->call_off();
    return false;
  }
  give_slot_back(pass, remedy,
                 is_kept ? "the node was not idle within " +
                               format_duration(pass.context.coordinator->drain_timeout())
                         : "the jobs have ended, but " + outlasts_jobs->detail);
  return true;
}

void settle_claim(PassState& pass) {
  std::optional<FleetClaim>& claim = pass.journal.claim;
  Coordinator* coordinator = pass.context.coordinator;
  if (coordinator == nullptr) return claim.reset();
  // The coordinator works from the stored journal, so the claim is settled only if it was saved.
  const Outcome saved = pass.save();
  const Outcome told = coordinator->settle();
  if (!claim || claim->stage == ClaimStage::draining) return;
  if (!told && !claim->is_settled)
    pass.context.say("The cluster cannot be told of the repair yet: " + told.error().message);
  if (!saved || !told) return;
  claim->is_settled = true;
  if (claim->stage == ClaimStage::over) claim.reset();
}

}  // namespace ibmedic
