#include "healing/fleet_claim.h"

namespace ibmedic {
namespace {

std::vector<Block> blocks_of(const Coordinator::Answer& answer) {
  if (!answer) return {};
  return {{answer->block.reason, printable(answer->block.detail, 600), true}};
}

// The sum of all the steps' timeouts, with a margin in case the pass has to be started again.
Duration longest_attempt(const HealingSettings& settings, const Remedy& remedy) {
  const auto steps =
      remedy.before.size() + remedy.after.size() + remedy.gates.size() + settings.gates.size();
  return remedy.timeout * static_cast<int>(1 + remedy.rollback.size()) +
         settings.step_timeout * static_cast<int>(steps + 1) + settings.verify_timeout;
}

}  // namespace

std::vector<Block> closed_fleet_gates(PassState& pass, const Plan& plan) {
  Coordinator* coordinator = pass.context.coordinator;
  return coordinator == nullptr ? std::vector<Block>()
                                : blocks_of(coordinator->look(plan.remedy.disruptive));
}

std::vector<Block> drain_for(PassState& pass, const Plan& plan) {
  Coordinator* coordinator = pass.context.coordinator;
  if (coordinator == nullptr || !plan.remedy.disruptive) return closed_fleet_gates(pass, plan);
  Journal& journal = pass.journal;
  if (const auto& rest = journal.fleet_rest;
      rest && elapsed(rest->since, pass.now()) < rest->length)
    return {rest->block};
  journal.fleet_rest.reset();

  const auto before = journal.claim;
  const bool is_new = !before || before->stage != ClaimStage::draining;
  // A look changes nothing in the cluster, so the refusals that it finds leave nothing to undo.
  auto answer = is_new ? coordinator->look(true) : std::nullopt;
  if (!answer) {
    if (is_new) journal.claim = {.since = pass.now(), .has_failed = before && before->has_failed};
    if (const Outcome saved = pass.save(); !saved) {
      journal.claim = before;
      return {{"journal", saved.error().message}};
    }
    answer = coordinator->drain();
    if (answer && !answer->holds_slot) journal.claim->call_off();
  }
  if (answer && answer->rest > 0ms)
    journal.fleet_rest = {pass.now(), answer->rest, blocks_of(answer)[0]};
  return blocks_of(answer);
}

std::vector<Block> begin_in_fleet(PassState& pass, const Plan& plan, bool is_hook) {
  Coordinator* coordinator = pass.context.coordinator;
  if (coordinator == nullptr || !plan.remedy.disruptive) return closed_fleet_gates(pass, plan);
  const auto answer = coordinator->begin(longest_attempt(pass.settings, plan.remedy), is_hook);
  if (answer && !answer->holds_slot) pass.journal.claim->call_off();
  return blocks_of(answer);
}

void settle_claim(PassState& pass, bool still_wanted) {
  Journal& journal = pass.journal;
  Coordinator* coordinator = pass.context.coordinator;
  if (coordinator == nullptr) journal.claim.reset();
  if (!journal.claim || journal.unfinished() != nullptr) return;
  FleetClaim& claim = *journal.claim;
  if (claim.stage == ClaimStage::draining && !still_wanted) claim.call_off();
  if (claim.stage == ClaimStage::draining || claim.is_settled) return;
  pass.save();
  const Outcome told = coordinator->settle(claim.stage);
  claim.is_settled = static_cast<bool>(told);
  if (!told)
    pass.context.say("The cluster cannot be told of the repair yet: " + told.error().message);
  if (told && claim.stage == ClaimStage::over) journal.claim.reset();
}

}  // namespace ibmedic
