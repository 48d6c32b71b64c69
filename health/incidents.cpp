#include "health/incidents.h"

#include "base/stored.h"
#include "health/checks/list.h"

namespace ibmedic {

bool Sight::covers(const Sight& other) const {
  return (device_filter.empty() || device_filter == other.device_filter) &&
         std::all_of(
             disabled_collectors.begin(), disabled_collectors.end(),
             [&](const std::string& name) { return contains(other.disabled_collectors, name); });
}

bool Trouble::is_recurring(const Moment& now) const {
  return (bouts > 1 || is_of_unsteady_link()) && time_between(changed_at, now) < trouble_gap;
}

std::string trouble_of(std::string_view check) {
  const CheckId key = traits_of(check).key;
  const bool is_links = key == CheckId::port_down || key == CheckId::no_subnet_manager ||
                        key == CheckId::link_flapping;
  return std::string(is_links ? link_trouble : check);
}

const Trouble* Incident::trouble_with(std::string_view check) const {
  const auto found = troubles.find(trouble_of(check));
  return found == troubles.end() ? nullptr : &found->second;
}

bool has_lasted(const Moment& since, const Moment& now, Duration hold) {
  return !now.is_in_boot_of(since) || elapsed(since, now) >= hold;
}

const Spell* Incidents::spell_of(const Finding& finding) const {
  const auto incident = subjects.find(finding.subject);
  if (incident == subjects.end()) return nullptr;
  const auto spell = incident->second.spells.find(finding.check);
  return spell == incident->second.spells.end() ? nullptr : &spell->second;
}

bool Incidents::has_lasted(const Finding& finding, const Moment& now, Duration hold) const {
  const Spell* spell = spell_of(finding);
  if (spell == nullptr || !spell->is_fault()) return hold == 0ms;
  return ibmedic::has_lasted(spell->since, now, hold);
}

void date_findings(Assessment& assessment, const Incidents& incidents, WallTime now) {
  for (Finding& finding : assessment.findings) {
    const Spell* spell = incidents.spell_of(finding);
    finding.since = std::chrono::floor<std::chrono::seconds>(spell != nullptr ? spell->began : now);
  }
}

void describe(Fields& fields, Sight& sight) {
  fields("config_file", sight.config_file);
  fields("device_filter", sight.device_filter);
  fields("disabled_collectors", sight.disabled_collectors);
}

void describe(Fields& fields, Spell& spell) {
  fields.required("since", spell.since);
  fields("severity", spell.severity);
  fields("is_unseen", spell.is_unseen);
  fields("began", spell.began);
  fields("found_with", spell.found_with);
  fields("is_acted_on", spell.is_acted_on);
}

void describe(Fields& fields, Trouble& trouble) {
  fields("began", trouble.began);
  fields.required("changed_at", trouble.changed_at);
  fields("severity", trouble.severity);
  fields("is_present", trouble.is_present);
  fields("bouts", trouble.bouts);
  fields("found", trouble.found);
  fields("falls", trouble.falls);
  fields("has_flapped", trouble.has_flapped);
  fields("last_down", trouble.last_down);
  fields("acknowledgements", trouble.acknowledgements);
}

void describe(Fields& fields, Relapses& relapses) {
  fields("faults", relapses.faults);
  fields("is_faulty", relapses.is_faulty);
  fields("is_held", relapses.is_held);
  fields("acknowledgements", relapses.acknowledgements);
}

void describe(Fields& fields, Incident& incident) {
  fields("began", incident.began);
  fields("spells", incident.spells);
  fields("troubles", incident.troubles);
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
  fields("kept_with", incidents.kept_with);
}

}  // namespace ibmedic
