#include "health/incidents.h"

#include "base/stored.h"
#include "health/checks/list.h"

namespace ibmedic {
namespace {

constexpr Duration relapse_window = 24h;

bool cannot_tell(const Assessment& assessment, std::string_view check) {
  const CheckResult* result = assessment.result_of(check);
  return result != nullptr &&
         (result->status == Status::unknown || !result->unknown_because.empty());
}

void follow_spells(const NodeView& look, Incidents& incidents) {
  const Assessment& assessment = look.assessment;
  for (auto& [subject, incident] : incidents.subjects) {
    for (auto& [check, spell] : incident.spells) spell.is_unseen = true;
  }
  for (const Finding& finding : assessment.findings) {
    if (finding.severity == Severity::info) continue;
    Spell& spell = incidents.subjects[finding.subject]
                       .spells.try_emplace(finding.check, Spell{look.now, {}, true})
                       .first->second;
    // A check can have two findings on one subject, and the worse comes first.
    if (std::exchange(spell.is_unseen, false)) spell.severity = finding.severity;
  }
  for (auto& [subject, incident] : incidents.subjects) {
    std::erase_if(incident.spells, [&](const auto& entry) {
      return entry.second.is_unseen && !assessment.settling &&
             !cannot_tell(assessment, entry.first);
    });
    const bool is_critical =
        std::any_of(incident.spells.begin(), incident.spells.end(),
                    [](const auto& entry) { return entry.second.severity == Severity::critical; });
    incident.critical_since =
        is_critical ? std::optional(incident.critical_since.value_or(look.now)) : std::nullopt;
    incident.has_failed_job = is_critical && (incident.has_failed_job || look.has_failed_job);
  }
}

void follow_relapses(const NodeView& look, const RelapseRule& rule, const std::string& subject,
                     Incident& incident) {
  const bool is_faulty =
      incident.critical_since && has_lasted(*incident.critical_since, look.now, rule.hold) &&
      std::any_of(incident.spells.begin(), incident.spells.end(), [](const auto& entry) {
        return entry.second.severity == Severity::critical && traits_of(entry.first).is_about_link;
      });
  if (!is_faulty && !incident.relapses) return;

  const auto acknowledged = look.acknowledgements.find(subject);
  const std::uint64_t count =
      acknowledged == look.acknowledgements.end() ? 0 : acknowledged->second;
  if (!incident.relapses || incident.relapses->acknowledgements != count)
    incident.relapses = Relapses{.acknowledgements = count};
  Relapses& link = *incident.relapses;
  const WallTime now = look.now.time.wall;
  if (!std::exchange(link.is_faulty, is_faulty) && is_faulty) link.faults.push_back(now);
  std::erase_if(link.faults, [&](WallTime time) { return now - time > relapse_window; });
  link.is_held |= std::ssize(link.faults) >= rule.limit;
  if (link.faults.empty() && !link.is_held && !link.is_faulty) incident.relapses.reset();
}

}  // namespace

void describe(Fields& fields, Spell& spell) {
  fields.required("since", spell.since);
  fields("severity", spell.severity);
  fields("is_unseen", spell.is_unseen);
}

void describe(Fields& fields, Relapses& relapses) {
  fields("faults", relapses.faults);
  fields("is_faulty", relapses.is_faulty);
  fields("is_held", relapses.is_held);
  fields("acknowledgements", relapses.acknowledgements);
}

void describe(Fields& fields, Incident& incident) {
  fields("spells", incident.spells);
  fields("critical_since", incident.critical_since);
  fields("has_failed_job", incident.has_failed_job);
  fields("relapses", incident.relapses);
}

void describe(Fields& fields, Incidents& incidents) {
  fields("machine", incidents.machine);
  fields("changed_at", incidents.changed_at);
  fields.required("subjects", incidents.subjects);
  fields("blind_since", incidents.blind_since);
  fields("unknown_checks", incidents.unknown_checks);
  fields("is_driver_external", incidents.is_driver_external);
}

bool has_lasted(const Moment& since, const Moment& now, Duration hold) {
  return !now.is_in_boot_of(since) || elapsed(since, now) >= hold;
}

bool Incidents::has_lasted(const Finding& finding, const Moment& now, Duration hold) const {
  const auto incident = subjects.find(finding.subject);
  if (incident == subjects.end()) return hold == 0ms;
  const auto spell = incident->second.spells.find(finding.check);
  if (spell == incident->second.spells.end()) return hold == 0ms;
  return ibmedic::has_lasted(spell->second.since, now, hold);
}

Incidents advance_incidents(const Incidents& before, const NodeView& look,
                            const RelapseRule& rule) {
  // Several processes look at the node, and a slow one must not undo what a later look has found.
  const bool is_outdated = before.changed_at && look.now.is_in_boot_of(*before.changed_at) &&
                           look.now.time.steady < before.changed_at->time.steady;
  if (look.is_being_repaired || is_outdated) return before;

  Incidents incidents = before.machine.is_other_than(look.machine) ? Incidents() : before;
  incidents.machine.learn(look.machine);
  follow_spells(look, incidents);
  for (auto& [subject, incident] : incidents.subjects)
    follow_relapses(look, rule, subject, incident);
  std::erase_if(incidents.subjects, [](const auto& entry) {
    return entry.second.spells.empty() && !entry.second.relapses;
  });

  bool is_blind = look.assessment.settling;
  incidents.unknown_checks.clear();
  for (const CheckResult& result : look.assessment.checks) {
    is_blind |= result.blinds_node;
    if (result.status == Status::unknown) incidents.unknown_checks.push_back(result.check);
  }
  incidents.blind_since =
      is_blind ? std::optional(incidents.blind_since.value_or(look.now)) : std::nullopt;
  incidents.is_driver_external = look.is_driver_external;
  if (incidents != before || !incidents.changed_at) incidents.changed_at = look.now;
  return incidents;
}

}  // namespace ibmedic
