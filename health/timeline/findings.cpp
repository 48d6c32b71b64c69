// The beginnings and ends of findings, as the incidents have them.
#include <fmt/core.h>

#include "health/checks/list.h"
#include "health/timeline/step.h"

namespace ibmedic {
namespace {

// With a device filter, counts of ports and cards say nothing of the node.
bool is_in_sight(const LookStep& step, const std::string& subject) {
  const auto& filter = step.sighting.device_filter;
  if (!filter || !step.sighting.is_one_shot || subject == driver_subject) return true;
  const auto card = step.look.cards.find(card_of_subject(step.look, subject));
  return card != step.look.cards.end() && filter(card->second.name);
}

bool has_spell(const Incidents& incidents, const std::string& subject, const std::string& check) {
  const Spell* spell = incidents.spell_of({.check = check, .subject = subject});
  return spell != nullptr && spell->is_fault();
}

// `port_down` takes the place of `link_flapping` at each fall, and the flapping is not over then.
bool flaps_on(const Incidents& incidents, const std::string& subject, const std::string& check,
              const Moment& now) {
  const auto incident = incidents.subjects.find(subject);
  if (check != name_of(CheckId::link_flapping) || incident == incidents.subjects.end())
    return false;
  const Trouble* trouble = incident->second.trouble_with(check);
  return trouble != nullptr && trouble->is_present && trouble->is_recurring(now);
}

void end_findings(LookStep& step, const Moment& now) {
  for (auto& [subject, checks] : step.look.findings) {
    for (auto each = checks.begin(); each != checks.end();) {
      const auto& [check, since] = *each;
      const Incidents& incidents = step.sighting.incidents;
      if (has_spell(incidents, subject, check) || flaps_on(incidents, subject, check, now) ||
          !is_in_sight(step, subject)) {
        ++each;
        continue;
      }
      const std::string length =
          now.is_in_boot_of(since) ? " after " + format_roughly(elapsed(since, now)) : "";
      step.add(EventKind::finding_ended, subject,
               fmt::format("{} on {} ended{}.", check, subject, length))
          .check = printable(check);
      each = checks.erase(each);
    }
  }
  std::erase_if(step.look.findings, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace

void follow_findings(LookStep& step) {
  const Moment now{step.now, step.snapshot.system.boot_id.or_empty()};
  end_findings(step, now);
  for (const Finding& finding : step.sighting.assessment.findings) {
    if (finding.severity == Severity::info || !is_in_sight(step, finding.subject) ||
        !has_spell(step.sighting.incidents, finding.subject, finding.check) ||
        !step.look.findings[finding.subject].try_emplace(finding.check, now).second)
      continue;
    Event& event = step.add(EventKind::finding_began, finding.subject, finding.message);
    event.check = finding.check;
    event.severity = name_of(finding.severity);
  }
}

}  // namespace ibmedic
