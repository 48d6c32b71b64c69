#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/machine.h"
#include "model/moment.h"

// Follows each subject through time. Holds and drains read this, and nothing else works out how
// long a finding has lasted.
namespace ibmedic {

// The unbroken run of one check's finding on one subject.
struct Spell {
  Moment since;
  Severity severity = Severity::warning;
  // The check could not tell at the last look. Only a look that finds the subject well ends a
  // spell.
  bool is_unseen = false;

  bool operator==(const Spell&) const = default;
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
  std::map<std::string, Spell> spells;  // by check
  // Since when the subject has had one critical finding or another, without a break.
  std::optional<Moment> critical_since;
  // A job's prolog has failed during that time.
  bool has_failed_job = false;
  std::optional<Relapses> relapses;

  bool operator==(const Incident&) const = default;
};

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
};

struct RelapseRule {
  Duration hold{};  // a shorter fault is not counted
  int limit = 0;
};

// Returns the incidents after this look. They are the same if nothing has begun or ended.
Incidents advance_incidents(const Incidents& before, const NodeView& look, const RelapseRule& rule);

}  // namespace ibmedic
