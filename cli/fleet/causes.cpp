// One finding in place of many that have one cause.
#include <fmt/core.h>

#include "cli/fleet/findings.h"
#include "health/checks/list.h"

namespace ibmedic::fleet {
namespace {

// Three bad cables meet on one switch by chance in a large fleet, so three count only where they
// are half of its links.
constexpr std::size_t few_links = 3;
constexpr std::size_t many_links = 4;
// A switch stands out if its share of bad links is this many times that of the usual switch.
constexpr double contrast = 3;

struct SeenSwitch {
  std::string name;
  std::size_t links = 0;
  std::size_t bad_links = 0;
  Sightings sightings;

  double bad_share() const { return static_cast<double>(bad_links) / static_cast<double>(links); }
};

FleetFinding shared_cause(const Sightings& sightings, Explained& explained) {
  FleetFinding cause = folded(sightings);
  cause.kind = FleetFinding::Kind::shared_cause;
  for (const Sighting& sighting : sightings) explained.insert(sighting.finding);
  return cause;
}

// "port_down (7), link_flapping (1)"
std::string checks_of(const Sightings& sightings) {
  Counts counts;
  for (const Sighting& sighting : sightings) ++counts[sighting.finding->check];
  Strings parts;
  for (const auto& [check, count] : counts) parts.push_back(fmt::format("{} ({})", check, count));
  return join(parts, ", ");
}

std::map<std::string, SeenSwitch> switches_of(const Members& members) {
  std::map<std::string, SeenSwitch> switches;
  for (const Member& member : members) {
    for (const MemberPort& port : member.ports) {
      if (!port.peer) continue;
      SeenSwitch& seen = switches[port.peer->guid];
      if (seen.name.empty()) seen.name = port.peer->name;
      const std::size_t before = seen.sightings.size();
      for (const Finding& finding : member.findings) {
        if (finding.subject == port.subject && finding.severity != Severity::info &&
            traits_of(finding.check).is_about_link)
          seen.sightings.push_back({&member, &finding});
      }
      ++seen.links;
      seen.bad_links += seen.sightings.size() > before ? 1 : 0;
    }
  }
  return switches;
}

// This is the lower median of the other switches, so that a second bad one hides nothing.
double usual_share(const std::vector<double>& sorted_shares, double own) {
  if (sorted_shares.size() < 2) return 0;
  const std::size_t middle = (sorted_shares.size() - 2) / 2;
  return sorted_shares[middle + (own <= sorted_shares[middle] ? 1 : 0)];
}

}  // namespace

FleetFindings shared_switches(const Members& members, Explained& explained) {
  const auto switches = switches_of(members);
  std::vector<double> shares;
  for (const auto& [guid, seen] : switches) shares.push_back(seen.bad_share());
  std::sort(shares.begin(), shares.end());

  FleetFindings causes;
  for (const auto& [guid, seen] : switches) {
    const bool are_many =
        seen.bad_links >= many_links || (seen.bad_links >= few_links && seen.bad_share() >= 0.5);
    if (!are_many || seen.bad_share() < contrast * usual_share(shares, seen.bad_share()) ||
        seen.sightings.front().member == seen.sightings.back().member)
      continue;
    FleetFinding& cause = causes.emplace_back(shared_cause(seen.sightings, explained));
    Finding& finding = cause.finding;
    finding.check = "shared_switch";
    finding.subject = seen.name.empty() ? guid : seen.name;
    finding.observed = checks_of(seen.sightings);
    finding.expected = "sound links, or faults that are spread over the switches";
    finding.message = fmt::format("{} of the {} links that these hosts have to {} are at fault.",
                                  seen.bad_links, seen.links, finding.subject);
    finding.advice = fmt::format(
        "Look at the switch {} before any node or cable: its power, its log and its ports' "
        "settings.",
        seen.name.empty() ? guid : fmt::format("{} ({})", seen.name, guid));
  }
  return causes;
}

FleetFindings shared_managers(const Members& members, Explained& explained) {
  std::map<std::string, Sightings> by_manager;
  Counts reaching;
  for (const Member& member : members) {
    for (const MemberPort& port : member.ports) {
      if (port.reaches_manager) ++reaching[port.manager];
    }
    for (const Finding& finding : member.findings) {
      const MemberPort* port = member.port_named(finding.subject);
      if (port != nullptr && finding.severity != Severity::info &&
          traits_of(finding.check).area == Area::subnet_manager)
        by_manager[port->manager].push_back({&member, &finding});
    }
  }
  // A port that has never seen a manager is taken to miss the one that all the others miss.
  if (by_manager.size() == 2 && by_manager.contains("")) {
    const Sightings unnamed = std::move(by_manager.extract("").mapped());
    Sightings& named = by_manager.begin()->second;
    named.insert(named.end(), unnamed.begin(), unnamed.end());
  }

  FleetFindings causes;
  for (const auto& [guid, sightings] : by_manager) {
    Group nodes;
    for (const Sighting& sighting : sightings) nodes.insert(sighting.member);
    if (nodes.size() < 2) continue;
    std::uint64_t served = 0;
    for (const auto& [manager, count] : reaching)
      served += guid.empty() || manager == guid ? count : 0;
    Finding& finding = causes.emplace_back(shared_cause(sightings, explained)).finding;
    finding.check = "shared_subnet_manager";
    finding.subject = guid.empty() ? "subnet_manager" : guid;
    finding.observed = checks_of(sightings);
    finding.expected = "a master subnet manager that serves every port";
    finding.message = fmt::format("{} of {} are without {}.", count_of(sightings.size(), "port"),
                                  count_of(nodes.size(), "node"),
                                  guid.empty() ? "a subnet manager" : "the subnet manager " + guid);
    finding.advice =
        served == 0
            ? "Start or restart the subnet manager; these nodes are not at fault."
            : fmt::format(
                  "A manager still answers {}. Look at the links between their switches and "
                  "these nodes', or at the manager of these ports if they are in another subnet.",
                  count_of(served, "other port"));
  }
  return causes;
}

}  // namespace ibmedic::fleet
