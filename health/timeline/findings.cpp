// The beginnings and ends of findings, as the incidents have them.
#include <fmt/core.h>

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

void end_findings(LookStep& step, const Moment& now) {
  for (auto& [subject, checks] : step.look.findings) {
    for (auto each = checks.begin(); each != checks.end();) {
      const auto& [check, since] = *each;
      if (has_spell(step.sighting.incidents, subject, check) || !is_in_sight(step, subject)) {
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
