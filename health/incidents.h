#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/machine.h"
#include "model/moment.h"

// Follows each subject through time. Holds, drains, alerts and logs read this, and nothing else
// works out how long a finding has lasted.
namespace ibmedic {

// A fault that comes back within this time has not been over.
constexpr Duration trouble_gap = 1min;

// Commands share the incidents, though they differ in their flags and their config.
enum class Looker {
  keeper,    // `serve`. Its flags and its config are the node's
  actor,     // `report` and `heal`, which act on what they find
  onlooker,  // any other command
  guest,     // a command that judges the node in another way than the `serve` beside it
};

// How much of the node a command looks at.
struct Sight {
  std::string config_file;    // a hash of its path
  std::string device_filter;  // empty if every device is read
  Strings disabled_collectors;

  bool covers(const Sight& other) const;
  bool operator==(const Sight&) const = default;
};

// The unbroken run of one check's finding on one subject.
struct Spell {
  // Holds count from here. It starts again when an info becomes a fault.
  Moment since;
  Severity severity = Severity::warning;
  // The check could not tell at the last look. Only a look that finds the subject well ends a
  // spell.
  bool is_unseen = false;
  // The finding's `since`. For a fault of the link, it is the start of the link's trouble.
  WallTime began{};
  // A look that sees less than this cannot end the spell.
  Sight found_with;
  bool is_acted_on = false;  // a keeper or an actor has found it
  bool is_private = false;   // only a guest knows of it, and it is never stored

  bool is_fault() const { return severity != Severity::info; }
  bool operator==(const Spell&) const = default;
};

// A fault with its returns. `port_down`, `no_subnet_manager` and `link_flapping` share one.
struct Trouble {
  WallTime began{};
  // When the fault last came, went or changed its check, or the link last fell.
  Moment changed_at;
  Severity severity = Severity::warning;  // the worst that it has had
  bool is_present = false;
  int bouts = 0;
  // When each check first found the fault in the present bout.
  std::map<std::string, Moment> found;

  // The rest is about a link.
  int falls = 0;
  bool has_flapped = false;
  std::optional<WallTime> last_down;
  std::uint64_t acknowledgements = 0;

  bool is_of_unsteady_link() const { return falls > 1 || has_flapped; }
  // Whether it has come more than once, and has not settled either way.
  bool is_recurring(const Moment& now) const;
  bool operator==(const Trouble&) const = default;
};

// A link's critical faults of the last day. One that has had too many is held until `ack`.
struct Relapses {
  std::vector<WallTime> faults;
  bool is_faulty = false;
  bool is_held = false;
  std::uint64_t acknowledgements = 0;

  bool operator==(const Relapses&) const = default;
};
void describe(Fields& fields, Relapses& relapses);

struct Incident {
  // It is set from the subject's first fault until the last has ended, or for `trouble_gap` longer
  // where that was a link's or has come back before.
  std::optional<WallTime> began;
  std::map<std::string, Spell> spells;      // by check
  std::map<std::string, Trouble> troubles;  // by trouble_of()
  // Since when the subject has had one critical finding or another. A break that is shorter than
  // both the hold and `trouble_gap` does not count.
  std::optional<Moment> critical_since;
  // A job's prolog has failed during that time.
  bool has_failed_job = false;
  std::optional<Relapses> relapses;

  const Trouble* trouble_with(std::string_view check) const;
  bool operator==(const Incident&) const = default;
};

// The key of the trouble to which a check's findings belong.
std::string trouble_of(std::string_view check);
constexpr std::string_view link_trouble = "link";

struct Incidents {
  static constexpr int format_version = 1;

  Machine machine;
  // It is unset until the node has been looked at.
  std::optional<Moment> changed_at;
  std::map<std::string, Incident> subjects;
  // Since when too little can be seen to call the node healthy.
  std::optional<Moment> blind_since;
  Strings unknown_checks;
  bool is_driver_external = false;
  // Identifies the flags and the config of the last keeper.
  std::string kept_with;
  // These are a guest's, so what is new in them is not the node's record. It is not stored.
  bool is_private = false;

  const Spell* spell_of(const Finding& finding) const;
  // Whether this finding has lasted `hold` on its own subject.
  bool has_lasted(const Finding& finding, const Moment& now, Duration hold) const;
  bool operator==(const Incidents&) const = default;
};
void describe(Fields& fields, Incidents& incidents);

// What has outlasted a reboot has lasted any hold.
bool has_lasted(const Moment& since, const Moment& now, Duration hold);

struct NodeView {
  const Assessment& assessment;
  const Counts& acknowledgements;  // of each port
  Moment now;
  Machine machine;
  // A repair takes the links down, so what is seen meanwhile says nothing about them.
  bool is_being_repaired = false;
  bool is_driver_external = false;
  bool has_failed_job = false;
  std::map<std::string, WallTime> last_downs;  // of each port
  Looker looker = Looker::keeper;
  Sight sight;
  std::string outlook;  // identifies the flags and the config that bear on the findings
};

struct IncidentRules {
  Duration hold{};   // a shorter fault is no relapse
  int relapses = 0;  // 0 counts none
};

// Returns the incidents after this look. They are the same if nothing has begun or ended.
Incidents advance_incidents(const Incidents& before, const NodeView& look,
                            const IncidentRules& rules);

// Sets `since` in each finding.
void date_findings(Assessment& assessment, const Incidents& incidents, WallTime now);

}  // namespace ibmedic
