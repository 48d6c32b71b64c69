#include "cli/fleet/findings.h"

#include <fmt/core.h>

#include "base/hostlist.h"

namespace ibmedic::fleet {
namespace {

// Where the members' texts differ, the first one's is given with its name.
std::string common_text(const Sightings& sightings, std::string Finding::*field) {
  const auto& [member, first] = sightings.front();
  const bool is_common = std::all_of(sightings.begin(), sightings.end(), [&](const Sighting& each) {
    return each.finding->*field == sightings.front().finding->*field;
  });
  return is_common || (first->*field).empty()
             ? first->*field
             : fmt::format("For {} {}: {}", member->label, first->subject, first->*field);
}

FleetFindings like_findings(const Members& members, const Explained& explained) {
  std::map<std::pair<std::string, Severity>, Sightings> alike;
  for (const Member& member : members) {
    for (const Finding& finding : member.findings) {
      if (!explained.contains(&finding))
        alike[{finding.check, finding.severity}].push_back({&member, &finding});
    }
  }
  FleetFindings findings;
  for (const auto& [key, sightings] : alike) findings.push_back(folded(sightings));
  return findings;
}

}  // namespace

std::string hostlist_of(const Group& group) {
  Strings labels;
  for (const Member* member : group) labels.push_back(member->label);
  return fold_hostlist(labels, Folding::for_people);
}

std::vector<Case> Cases::sorted() const {
  std::vector<Case> cases;
  for (const auto& [text, members] : groups_) cases.push_back({members, text});
  std::stable_sort(cases.begin(), cases.end(), [](const Case& one, const Case& other) {
    return one.members.size() != other.members.size()
               ? one.members.size() > other.members.size()
               : *one.members.begin() < *other.members.begin();
  });
  return cases;
}

FleetFinding folded(const Sightings& sightings) {
  FleetFinding whole{.finding = *sightings.front().finding};
  Finding& sum = whole.finding;
  Cases cases;
  std::set<std::string> subjects;
  for (const auto& [member, finding] : sightings) {
    whole.members.insert(member);
    cases.add(*member, finding->message);
    subjects.insert(finding->subject);
    sum.severity = std::max(sum.severity, finding->severity);
    if (finding->since && (!sum.since || finding->since < sum.since)) sum.since = finding->since;
  }
  whole.cases = cases.sorted();
  Strings sorted(subjects.begin(), subjects.end());
  std::sort(sorted.begin(), sorted.end(), natural_less);
  sum.subject = join(sorted, ", ");
  for (const auto field :
       {&Finding::observed, &Finding::expected, &Finding::message, &Finding::advice})
    sum.*field = common_text(sightings, field);
  return whole;
}

Summary summarise(const Members& members, Severity of_differences) {
  Summary summary;
  const auto add = [&summary](const FleetFindings& more) {
    summary.findings.insert(summary.findings.end(), more.begin(), more.end());
  };
  Explained explained;
  add(shared_switches(members, explained));
  add(shared_managers(members, explained));
  add(like_findings(members, explained));
  add(differences(members, explained, of_differences));
  const auto rank = [](const FleetFinding& each) {
    // No node can see a difference by itself, so it ranks above the nodes' own `info` findings.
    const bool is_remark =
        each.kind == FleetFinding::Kind::like_findings && each.finding.severity == Severity::info;
    return std::tuple(each.finding.severity, !is_remark,
                      each.kind == FleetFinding::Kind::shared_cause, each.members.size());
  };
  std::stable_sort(summary.findings.begin(), summary.findings.end(),
                   [&](const auto& one, const auto& other) { return rank(one) > rank(other); });

  Cases unknown;
  Cases notes;
  for (const Member& member : members) {
    summary.status = worse_of(summary.status, member.status);
    for (const std::string& reason : member.unknown_because) unknown.add(member, reason);
    for (const std::string& note : member.notes) notes.add(member, note);
  }
  for (const FleetFinding& each : summary.findings)
    summary.status = worse_of(summary.status, status_of(each.finding.severity));
  summary.unknown = unknown.sorted();
  summary.notes = notes.sorted();
  return summary;
}

}  // namespace ibmedic::fleet
