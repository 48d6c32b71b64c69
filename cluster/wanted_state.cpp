#include "cluster/wanted_state.h"

#include "base/words.h"
#include "health/checks/list.h"

namespace ibmedic {
namespace {

struct OpenFinding {
  const std::string* subject;
  const Incident* incident;
  const std::string* check;
  const Spell* spell;

  bool is_critical() const { return spell->severity == Severity::critical; }
  bool has_lasted(const Moment& now, Duration hold) const {
    return is_critical()
               ? incident->has_failed_job ||
                     ibmedic::has_lasted(incident->critical_since.value_or(now), now, hold)
               : ibmedic::has_lasted(spell->since, now, hold);
  }
  // A link that flaps keeps that name while it is down for a moment, or the scheduler would be
  // written to at each fall.
  std::string name(const Moment& now, Duration hold) const {
    const Trouble* trouble = incident->trouble_with(*check);
    const bool flaps = trouble != nullptr && trouble->has_flapped &&
                       time_between(trouble->changed_at, now) < std::min(hold, trouble_gap);
    return flaps ? std::string(name_of(CheckId::link_flapping)) : *check;
  }
};

// The order is that of a verdict: the worst first.
std::vector<OpenFinding> open_findings(const Incidents& incidents) {
  std::vector<OpenFinding> findings;
  for (const auto& [subject, incident] : incidents.subjects) {
    for (const auto& [check, spell] : incident.spells) {
      if (spell.is_fault()) findings.push_back({&subject, &incident, &check, &spell});
    }
  }
  std::sort(findings.begin(), findings.end(), [](const OpenFinding& one, const OpenFinding& other) {
    if (one.spell->severity != other.spell->severity)
      return one.spell->severity > other.spell->severity;
    if (*one.check != *other.check) return traits_of(*one.check).key < traits_of(*other.check).key;
    return natural_less(*one.subject, *other.subject);
  });
  return findings;
}

bool is_held(const Incident& incident) { return incident.relapses && incident.relapses->is_held; }

// The subject is well just now, but its critical fault has come back before after such a break.
bool may_recur_soon(const Incident& incident, const Moment& now, Duration hold) {
  return std::any_of(incident.troubles.begin(), incident.troubles.end(), [&](const auto& entry) {
    const Trouble& trouble = entry.second;
    return !trouble.is_present && trouble.severity == Severity::critical &&
           trouble.is_recurring(now) && time_between(trouble.changed_at, now) < hold;
  });
}

std::optional<std::string> wanted_fault(const ClusterSettings& settings, const NodeState& state,
                                        const NodeRecord& seen) {
  const Incidents& incidents = state.incidents;
  const bool is_hidden =
      settings.scheduler == Scheduler::slurm && seen.marks.repair != RepairMark::none;
  std::optional<std::string> shown = seen.marks.fault;
  bool is_faulty = false;
  bool may_be_faulty = !incidents.changed_at;
  for (const OpenFinding& finding : open_findings(incidents)) {
    if (!finding.is_critical()) continue;
    // The pod that brings the driver would be kept off the node by the taint.
    if (settings.scheduler == Scheduler::kubernetes && incidents.is_driver_external &&
        traits_of(*finding.check).needs == Needs::driver)
      return std::nullopt;
    if (!settings.keep_jobs_off && !finding.incident->has_failed_job) continue;
    may_be_faulty = true;
    if (!finding.has_lasted(state.now, settings.hold)) continue;
    is_faulty |= !finding.spell->is_unseen;
    // A repair's reason has taken the place of the one that must be kept.
    if (is_hidden && !shown) shown = *finding.check + " " + *finding.subject;
  }
  if (settings.keep_jobs_off) {
    for (const auto& [subject, incident] : incidents.subjects) {
      is_faulty |= is_held(incident);
      may_be_faulty |= may_recur_soon(incident, state.now, settings.hold);
    }
    may_be_faulty |= incidents.blind_since.has_value();
    // After the incidents were lost, only the mark still says which check to wait for.
    for (const std::string& check : incidents.unknown_checks)
      may_be_faulty |= shown && has_text(*shown, check + " ");
  }
  const auto condition = is_faulty ? condition_of(settings, incidents, state.now) : std::nullopt;
  if (condition) return condition->summary;
  return may_be_faulty ? shown : std::nullopt;
}

WantedMarks with_repair(RepairMark mark, std::optional<Duration> slot_length = {}) {
  return {.marks = {.repair = mark}, .slot_length = slot_length};
}

// A node that an administrator has put back into service is left there.
WantedMarks failed_unless_resumed(const NodeRecord& seen, std::string_view cause) {
  if (seen.marks.repair == RepairMark::none) return {};
  return {.marks = {.repair = RepairMark::failed},
          .failure = std::string(cause) + "; check the node, then run `ibmedic heal reset`"};
}

WantedMarks wanted_without_claim(const NodeState& state, const NodeRecord& seen) {
  if (state.is_repair_at_work) return with_repair(seen.marks.repair);
  if (seen.marks.repair == RepairMark::draining) return {};
  return failed_unless_resumed(seen, "the journal of its repair is lost or damaged");
}

WantedMarks wanted_in_attempt(const ClusterSettings& settings, const NodeState& state,
                              const NodeRecord& seen) {
  const bool is_marked = seen.marks.repair == RepairMark::repairing;
  if (state.takes_slot || (state.is_repair_at_work && seen.marks.repair == RepairMark::none)) {
    return with_repair(RepairMark::repairing, is_marked && seen.holds_slot && !seen.is_overdue
                                                  ? std::nullopt
                                                  : std::optional(settings.drain_timeout));
  }
  if (state.is_repair_at_work || (state.repairs_are_on && !seen.is_overdue))
    return with_repair(seen.marks.repair);
  return failed_unless_resumed(seen, state.repairs_are_on
                                         ? "its repair was cut short; see `ibmedic heal explain`"
                                         : "its repair was cut short, and healing is not on");
}

WantedMarks wanted_in_drain(const ClusterSettings& settings, const NodeState& state,
                            const NodeRecord& seen, const FleetClaim& claim) {
  // `draining` tells a node that loses its journal that it may go back into service.
  const RepairMark stage = claim.has_failed ? RepairMark::repairing : RepairMark::draining;
  const Duration left = settings.drain_timeout + drain_margin - elapsed(claim.since, state.now);
  if (state.is_repair_at_work) return with_repair(seen.marks.repair);
  const bool is_marked = needs_slot(seen.marks.repair) && seen.holds_slot;
  if (state.takes_slot || (is_marked && state.repairs_are_on && left > 0ms)) {
    const bool is_current = is_marked && seen.marks.repair == stage && !seen.is_overdue;
    return with_repair(stage,
                       is_current ? std::nullopt : std::optional(std::max(left, drain_margin)));
  }
  return claim.has_failed ? failed_unless_resumed(seen, "its last repair failed") : WantedMarks();
}

WantedMarks wanted_for_reboot(const ClusterSettings& settings, const NodeState& state,
                              const NodeRecord& seen, const Journal& journal) {
  const RepairMark shown = seen.marks.repair;
  const bool has_rebooted = !journal.awaits_reboot(state.now);
  if (has_rebooted && !state.repairs_are_on)
    return failed_unless_resumed(seen, "its repair is not verified, since healing is not on");
  const bool is_late = journal.needs_reboot && journal.needs_reboot->ended &&
                       elapsed(*journal.needs_reboot->ended, state.now) >= settings.reboot_timeout;
  // A reboot through the scheduler can lift the drain by itself, but it leaves the slot.
  if (shown == RepairMark::none && (is_late || (!seen.holds_slot && journal.claim->is_settled)))
    return {};
  if (shown == RepairMark::failed || is_late) {
    return {.marks = {.repair = RepairMark::failed},
            .failure = "its repair needs a reboot, which has not come in time; reboot the node"};
  }
  return with_repair(RepairMark::rebooting, shown == RepairMark::rebooting
                                                ? std::nullopt
                                                : std::optional(settings.reboot_timeout));
}

WantedMarks wanted_repair(const ClusterSettings& settings, const NodeState& state,
                          const NodeRecord& seen) {
  if (!state.journal && state.journal.error().cause != Cause::invalid)
    return with_repair(seen.marks.repair);
  if (!state.journal || !state.journal->claim ||
      state.journal->is_of_other_machine(state.incidents.machine))
    return wanted_without_claim(state, seen);

  const Journal& journal = *state.journal;
  const FleetClaim& claim = *journal.claim;
  switch (claim.stage) {
    case ClaimStage::draining: {
      if (state.attempt_length) return with_repair(RepairMark::repairing, state.attempt_length);
      const JournalEntry* attempt = journal.unfinished();
      return attempt != nullptr && attempt->disruptive
                 ? wanted_in_attempt(settings, state, seen)
                 : wanted_in_drain(settings, state, seen, claim);
    }
    case ClaimStage::rebooting: return wanted_for_reboot(settings, state, seen, journal);
    case ClaimStage::failed:
      // Once the failure has been shown, a node without the mark was resumed by hand. Only a pass
      // notes that it has been shown.
      if (seen.marks.repair == RepairMark::none && (claim.is_settled || !state.repairs_are_on))
        return {};
      return {.marks = {.repair = RepairMark::failed}, .failure = "see `ibmedic heal history`"};
    case ClaimStage::over: break;
  }
  return {};
}

}  // namespace

std::optional<NodeCondition> condition_of(const ClusterSettings& settings,
                                          const Incidents& incidents, const Moment& now) {
  if (!incidents.changed_at) return std::nullopt;
  NodeCondition condition{incidents.blind_since ? Status::unknown : Status::ok};
  bool is_early = incidents.blind_since && !has_lasted(*incidents.blind_since, now, settings.hold);
  Strings parts;
  for (const auto& [subject, incident] : incidents.subjects) {
    is_early |= may_recur_soon(incident, now, settings.hold);
    if (!is_held(incident)) continue;
    condition = {Status::critical, "link_relapsed"};
    parts.push_back(subject + " keeps failing, and is held until `ibmedic ack " +
                    shell_word(subject) + "`");
  }
  for (const OpenFinding& finding : open_findings(incidents)) {
    if (finding.spell->is_unseen) {
      condition.status = worse_of(condition.status, Status::unknown);
    } else if (!finding.has_lasted(now, settings.hold)) {
      is_early = true;
    } else {
      condition.status = worse_of(condition.status, status_of(finding.spell->severity));
      const std::string check = finding.name(now, settings.hold);
      if (condition.check.empty()) condition.check = printable(check);
      const std::string part = check + " " + *finding.subject;
      if (!contains(parts, part)) parts.push_back(part);
    }
  }
  if (is_early && condition.status != Status::critical) return std::nullopt;
  condition.summary = !parts.empty()                   ? some_of(parts)
                      : condition.status == Status::ok ? "no finding"
                                                       : "the node cannot be judged";
  return condition;
}

WantedMarks wanted_marks(const ClusterSettings& settings, const NodeState& state,
                         const NodeRecord& seen) {
  WantedMarks wanted = wanted_repair(settings, state, seen);
  wanted.marks.fault = wanted_fault(settings, state, seen);
  return wanted;
}

bool needs_write(const NodeRecord& seen, const WantedMarks& wanted, Scheduler scheduler) {
  if (seen.has_leftovers || wanted.slot_length || seen.marks.repair != wanted.marks.repair)
    return true;
  // A taint has no words, and a repair's reason in Slurm hides the fault's.
  if (scheduler == Scheduler::kubernetes)
    return seen.marks.fault.has_value() != wanted.marks.fault.has_value();
  return wanted.marks.repair == RepairMark::none && seen.marks.fault != wanted.marks.fault;
}

}  // namespace ibmedic
