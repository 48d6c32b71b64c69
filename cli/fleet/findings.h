// What the members' verdicts say when they are laid side by side. All of this is pure.
#pragma once

#include <set>

#include "cli/fleet/member.h"

namespace ibmedic::fleet {

// The pointers lead into one vector, so the set keeps the members' order.
using Group = std::set<const Member*>;
std::string hostlist_of(const Group& group);

// The members that gave the same text.
struct Case {
  Group members;
  std::string text;
};

// Gathers members by what they say. The largest case comes first.
class Cases {
 public:
  void add(const Member& member, const std::string& text) { groups_[text].insert(&member); }
  std::vector<Case> sorted() const;

 private:
  std::map<std::string, Group> groups_;
};

struct FleetFinding {
  enum class Kind { shared_cause, like_findings, difference };

  Kind kind = Kind::like_findings;
  Finding finding;
  Group members;
  std::vector<Case> cases;  // The members' own messages.
};
using FleetFindings = std::vector<FleetFinding>;

struct Sighting {
  const Member* member = nullptr;
  const Finding* finding = nullptr;
};
using Sightings = std::vector<Sighting>;

// Makes one finding of several, with the worst severity and the earliest beginning.
FleetFinding folded(const Sightings& sightings);

// Each of these adds the members' findings that it accounts for to `explained`.
using Explained = std::set<const Finding*>;
FleetFindings shared_switches(const Members& members, Explained& explained);
FleetFindings shared_managers(const Members& members, Explained& explained);

// Finds the members that differ from the rest in driver, firmware, rate or number of ports.
FleetFindings differences(const Members& members, const Explained& explained, Severity severity);

struct Summary {
  Status status = Status::ok;
  FleetFindings findings;  // The worst come first.
  std::vector<Case> unknown;
  std::vector<Case> notes;
};

// The summary points into `members`.
Summary summarise(const Members& members, Severity of_differences);

}  // namespace ibmedic::fleet
