// Updates the incidents from one look at the node.
#include "health/checks/list.h"
#include "health/incidents.h"

namespace ibmedic {
namespace {

constexpr Duration relapse_window = 24h;
// Only the first few bouts and falls make a difference, so counting stops here.
constexpr int most_repeats = 1000;

using FoundChecks = std::map<std::string, Severity>;

bool has_critical_spell(const Incident& incident) {
  return std::any_of(incident.spells.begin(), incident.spells.end(),
                     [](const auto& entry) { return entry.second.severity == Severity::critical; });
}

// Updates the incident of one subject.
class IncidentUpdate {
 public:
  IncidentUpdate(const NodeView& look, const IncidentRules& rules, const std::string& subject,
                 Incident& incident)
      : look_(look), rules_(rules), subject_(subject), incident_(incident), now_(look.now) {}

  void run(const FoundChecks& found) {
    forget_what_is_over();
    for (const auto& [check, severity] : found) continue_spell(check, severity);
    end_spells(found);
    follow_troubles();
    forget_what_is_over();

    if (is_open() && !incident_.began) incident_.began = earliest_fault();
    const bool is_critical = has_critical_spell(incident_);
    if (is_critical && !incident_.critical_since) incident_.critical_since = now_;
    incident_.has_failed_job = is_critical && (incident_.has_failed_job || look_.has_failed_job);
    if (acts() && rules_.relapses > 0) follow_relapses();
  }

 private:
  bool acts() const { return look_.looker == Looker::keeper || look_.looker == Looker::actor; }

  std::optional<std::uint64_t> acknowledgements() const {
    const auto found = look_.acknowledgements.find(subject_);
    return found == look_.acknowledgements.end() ? std::nullopt : std::optional(found->second);
  }

  bool is_open() const {
    return std::any_of(incident_.spells.begin(), incident_.spells.end(),
                       [](const auto& entry) { return entry.second.is_fault(); }) ||
           std::any_of(incident_.troubles.begin(), incident_.troubles.end(), [](const auto& entry) {
             return entry.first == link_trouble || entry.second.bouts > 1;
           });
  }

  WallTime earliest_fault() const {
    WallTime earliest = now_.time.wall;
    for (const auto& [check, spell] : incident_.spells) {
      if (spell.is_fault()) earliest = std::min(earliest, spell.began);
    }
    return earliest;
  }

  // This runs before a look is taken in too, since a gap can have run out with nobody looking.
  void forget_what_is_over() {
    std::erase_if(incident_.troubles, [&](const auto& entry) {
      return !entry.second.is_present && time_between(entry.second.changed_at, now_) >= trouble_gap;
    });
    if (!is_open()) incident_.began.reset();
    const bool is_in_short_break =
        std::any_of(incident_.troubles.begin(), incident_.troubles.end(), [&](const auto& entry) {
          const Trouble& trouble = entry.second;
          return !trouble.is_present && trouble.severity == Severity::critical &&
                 time_between(trouble.changed_at, now_) < rules_.hold;
        });
    if (has_critical_spell(incident_) || is_in_short_break) return;
    incident_.critical_since.reset();
    if (incident_.relapses) incident_.relapses->is_faulty = false;
  }

  void continue_spell(const std::string& check, Severity severity) {
    const auto [entry, is_new] = incident_.spells.try_emplace(check);
    Spell& spell = entry->second;
    if (is_new) {
      spell = {.since = now_,
               .severity = severity,
               .began = now_.time.wall,
               .found_with = look_.sight,
               .is_private = look_.looker == Looker::guest && !look_.has_failed_job};
    }
    // A fault from before a reboot is not over just because the boot grace makes it an info.
    if (severity == Severity::info && spell.is_fault() && look_.assessment.settling) {
      spell.is_unseen |= acts();
      return;
    }
    if (!spell.is_fault() && severity != Severity::info) spell.since = now_;
    spell.severity = severity;
    spell.is_unseen = false;
    const bool sets_sight =
        look_.looker == Looker::keeper || (acts() && !spell.is_acted_on) ||
        (!look_.sight.covers(spell.found_with) && (acts() || !spell.is_acted_on));
    if (sets_sight) spell.found_with = look_.sight;
    spell.is_acted_on |= acts();
  }

  // Whether this look would have had the finding, if it still held and its check could tell.
  bool is_in_sight(const Spell& spell) const {
    const bool sees_as_much = look_.sight.covers(spell.found_with);
    switch (look_.looker) {
      case Looker::keeper: return true;
      case Looker::actor: return sees_as_much || !spell.is_acted_on;
      case Looker::onlooker:
        return sees_as_much &&
               (!spell.is_acted_on || spell.found_with.config_file == look_.sight.config_file);
      case Looker::guest: return spell.is_private;
    }
    return false;
  }

  bool can_tell(const std::string& check) const {
    if (look_.assessment.settling) return false;
    const CheckResult* result = look_.assessment.result_of(check);
    return result == nullptr || contains(result->sound_subjects, subject_) ||
           (result->status != Status::unknown && result->unknown_because.empty());
  }

  void end_spells(const FoundChecks& found) {
    std::erase_if(incident_.spells, [&](const auto& entry) {
      return !found.contains(entry.first) && is_in_sight(entry.second) && can_tell(entry.first);
    });
    for (auto& [check, spell] : incident_.spells) {
      if (acts() && !found.contains(check)) spell.is_unseen = true;
    }
  }

  void follow_troubles() {
    std::map<std::string, Strings> checks;  // by trouble
    for (const auto& [key, trouble] : incident_.troubles) checks[key];
    for (const auto& [check, spell] : incident_.spells) {
      if (spell.is_fault()) checks[trouble_of(check)].push_back(check);
    }
    for (const auto& [key, present] : checks) {
      const auto [entry, is_new] = incident_.troubles.try_emplace(key);
      Trouble& trouble = entry->second;
      const bool is_over = key == link_trouble && follow_link(trouble, present, is_new);
      if (is_over) {
        incident_.troubles.erase(entry);
        continue;
      }
      if (is_new) trouble.began = incident_.spells[present.front()].began;
      follow_bouts(trouble, present);
      if (key != link_trouble) continue;
      for (const std::string& check : present) {
        Spell& spell = incident_.spells[check];
        spell.began = trouble.began;
        // A link that flaps and is down in turn has had both findings all along.
        const Moment& first = trouble.found.try_emplace(check, spell.since).first->second;
        if (spell.since == now_) spell.since = first;
      }
    }
  }

  void follow_bouts(Trouble& trouble, const Strings& present) const {
    const bool was_present = std::exchange(trouble.is_present, !present.empty());
    if (was_present != trouble.is_present) trouble.changed_at = now_;
    if (!trouble.is_present) return trouble.found.clear();
    if (!was_present) trouble.bouts = std::min(trouble.bouts + 1, most_repeats);
    for (const std::string& check : present) {
      const Spell& spell = incident_.spells[check];
      trouble.severity = std::max(trouble.severity, spell.severity);
      if (spell.since == now_) trouble.changed_at = now_;
    }
  }

  // Returns true if the trouble is over without a gap to wait for.
  bool follow_link(Trouble& trouble, const Strings& present, bool is_new) const {
    const auto down = look_.last_downs.find(subject_);
    const bool is_down = contains(present, name_of(CheckId::port_down));
    const bool was_flapping = trouble.found.contains(std::string(name_of(CheckId::link_flapping)));
    if (is_new) trouble.falls = is_down ? 1 : 0;
    if (down != look_.last_downs.end() &&
        std::exchange(trouble.last_down, down->second) != down->second && !is_new) {
      trouble.falls = std::min(trouble.falls + 1, most_repeats);
      trouble.changed_at = now_;
    }
    trouble.has_flapped |= contains(present, name_of(CheckId::link_flapping));

    const std::uint64_t count = acknowledgements().value_or(trouble.acknowledgements);
    const bool is_accepted = std::exchange(trouble.acknowledgements, count) != count;
    // `link_flapping` ends only once the link has been steady for long.
    const bool has_settled = was_flapping && time_between(trouble.changed_at, now_) >= trouble_gap;
    return present.empty() && (is_accepted || has_settled);
  }

  void follow_relapses() {
    const bool has_lasted_hold =
        incident_.critical_since && has_lasted(*incident_.critical_since, now_, rules_.hold);
    const bool is_faulty =
        has_lasted_hold &&
        std::any_of(incident_.spells.begin(), incident_.spells.end(), [](const auto& entry) {
          return entry.second.severity == Severity::critical &&
                 traits_of(entry.first).is_about_link;
        });
    if (!is_faulty && !incident_.relapses) return;

    if (!incident_.relapses ||
        (acknowledgements() && incident_.relapses->acknowledgements != *acknowledgements()))
      incident_.relapses = Relapses{.acknowledgements = acknowledgements().value_or(0)};
    Relapses& link = *incident_.relapses;
    const WallTime now = now_.time.wall;
    if (is_faulty && !std::exchange(link.is_faulty, true)) link.faults.push_back(now);
    std::erase_if(link.faults, [&](WallTime time) { return now - time > relapse_window; });
    link.is_held |= std::ssize(link.faults) >= rules_.relapses;
    if (link.faults.empty() && !link.is_held && !link.is_faulty) incident_.relapses.reset();
  }

  const NodeView& look_;
  const IncidentRules& rules_;
  const std::string& subject_;
  Incident& incident_;
  const Moment& now_;
};

void follow_subjects(const NodeView& look, const IncidentRules& rules, Incidents& incidents) {
  std::map<std::string, FoundChecks> found;  // by subject
  for (const Finding& finding : look.assessment.findings) {
    // A check can have two findings on one subject, and the worse comes first.
    found[finding.subject].emplace(finding.check, finding.severity);
    incidents.subjects[finding.subject];
  }
  for (auto& [subject, incident] : incidents.subjects)
    IncidentUpdate(look, rules, subject, incident).run(found[subject]);
  std::erase_if(incidents.subjects, [](const auto& entry) {
    return entry.second.spells.empty() && entry.second.troubles.empty() && !entry.second.relapses;
  });
}

void follow_blindness(const NodeView& look, Incidents& incidents) {
  bool is_blind = look.assessment.settling;
  incidents.unknown_checks.clear();
  for (const CheckResult& result : look.assessment.checks) {
    is_blind |= result.blinds_node;
    if (result.status == Status::unknown) incidents.unknown_checks.push_back(result.check);
  }
  incidents.blind_since =
      is_blind ? std::optional(incidents.blind_since.value_or(look.now)) : std::nullopt;
  incidents.is_driver_external = look.is_driver_external;
}

}  // namespace

Incidents advance_incidents(const Incidents& before, const NodeView& look,
                            const IncidentRules& rules) {
  if (look.is_being_repaired) return before;
  // Several processes look at the node, and a slow one must not undo what a later look has found.
  if (before.changed_at && look.now.is_in_boot_of(*before.changed_at) &&
      look.now.time.steady < before.changed_at->time.steady) {
    Incidents incidents = before;
    for (auto& [subject, incident] : incidents.subjects)
      incident.has_failed_job |= look.has_failed_job && has_critical_spell(incident);
    return incidents;
  }

  Incidents incidents = before.machine.is_other_than(look.machine) ? Incidents() : before;
  follow_subjects(look, rules, incidents);
  const bool acts = look.looker == Looker::keeper || look.looker == Looker::actor;
  if (!acts && incidents == before) return incidents;

  incidents.machine.learn(look.machine);
  if (acts) follow_blindness(look, incidents);
  if (look.looker == Looker::keeper) incidents.kept_with = look.outlook;
  if (incidents != before || !incidents.changed_at) incidents.changed_at = look.now;
  return incidents;
}

}  // namespace ibmedic
