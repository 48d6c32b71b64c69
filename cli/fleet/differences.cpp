// The members that differ from the rest. What a member could not read is not compared.
#include <fmt/core.h>

#include "cli/fleet/findings.h"
#include "model/rdma.h"

namespace ibmedic::fleet {
namespace {

using Values = std::map<std::string, Group>;

// Of values that are as common as each other, the highest is taken as the usual one.
const Values::value_type& usual_of(const Values& values) {
  return *std::max_element(values.begin(), values.end(), [](const auto& one, const auto& other) {
    return one.second.size() != other.second.size() ? one.second.size() < other.second.size()
                                                    : natural_less(one.first, other.first);
  });
}

struct Trait {
  std::string check;
  std::string subject;
  std::string noun;  // "The driver"
  std::string advice;
};

FleetFinding difference(const Trait& trait, const std::string& value, const Group& members,
                        const std::string& usual, std::size_t usual_count) {
  const std::string where = count_of(usual_count, "node");
  return {FleetFinding::Kind::difference,
          {.check = trait.check,
           .subject = trait.subject,
           .observed = value,
           .expected = fmt::format("{} (as on {})", usual, where),
           .message = fmt::format("{} is {}, against {} on {}.", trait.noun, value, usual, where),
           .advice = trait.advice},
          members};
}

void add_minorities(const Trait& trait, const Values& values, FleetFindings& findings) {
  if (values.size() < 2) return;
  const auto& [usual, most] = usual_of(values);
  for (const auto& [value, members] : values) {
    // A node whose own cards differ has a finding for that, and is not compared with itself.
    if (value != usual && members != most)
      findings.push_back(difference(trait, value, members, usual, most.size()));
  }
}

void compare_drivers(const Members& members, FleetFindings& findings) {
  Values drivers;
  for (const Member& member : members) {
    if (!member.driver.empty()) drivers[member.driver].insert(&member);
  }
  add_minorities({"driver_differs", "driver", "The loaded driver",
                  "Bring the nodes of one job to one driver. `expect.driver` keeps them there."},
                 drivers, findings);
}

void compare_firmware(const Members& members, FleetFindings& findings) {
  std::map<std::string, Values> boards;
  for (const Member& member : members) {
    for (const MemberCard& card : member.cards) {
      if (!card.board_id.empty() && !card.firmware.empty())
        boards[card.board_id][card.firmware].insert(&member);
    }
  }
  for (const auto& [board, versions] : boards) {
    add_minorities({"firmware_differs", board, "The firmware of " + board,
                    "Bring like cards to one firmware. `expect.firmware` keeps them there."},
                   versions, findings);
  }
}

template <class Wanted>
bool has_finding(const Member& member, const MemberPort& port, Wanted wanted) {
  return std::any_of(member.findings.begin(), member.findings.end(), [&](const Finding& finding) {
    return finding.subject == port.subject && wanted(finding);
  });
}

// A port that is down with a finding of its own still counts, so that one fault is told once.
void compare_port_counts(const Members& members, FleetFindings& findings) {
  for (const std::string_view layer : {infiniband_layer, ethernet_layer}) {
    Values counts;
    for (const Member& member : members) {
      const auto is_in_use = [&](const MemberPort& port) {
        const auto is_fault = [](const Finding& each) { return each.severity != Severity::info; };
        return port.link_layer == layer &&
               (port.is_active == true || has_finding(member, port, is_fault));
      };
      if (!member.knows_all_ports) continue;
      counts[std::to_string(std::count_if(member.ports.begin(), member.ports.end(), is_in_use))]
          .insert(&member);
    }
    add_minorities({"port_count_differs", std::string(layer),
                    fmt::format("The number of {} ports in use", layer),
                    "See `ibmedic status` there. With `expect.ports`, a node finds a missing port "
                    "by itself."},
                   counts, findings);
  }
}

// The names of a member's active ports on one kind of board, by their rate. The fastest come first.
using Rates = std::map<double, Strings, std::greater<>>;

std::size_t ports_at(const Rates& rates, double rate) {
  const auto found = rates.find(rate);
  return found == rates.end() ? 0 : found->second.size();
}

// "400 Gb/s", or "400 Gb/s (8) and 200 Gb/s (2)" where one board serves two networks.
std::string rates_text(const Rates& rates, bool with_counts) {
  Strings parts;
  for (const auto& [rate, subjects] : rates) {
    parts.push_back(fmt::format("{:g} Gb/s", rate) +
                    (with_counts ? fmt::format(" ({})", subjects.size()) : ""));
  }
  return join(parts, " and ");
}

// Names of devices need not agree between nodes, so whole sets of rates are compared. A rate is odd
// if the usual node lacks it, or if this node has it in place of another.
void compare_rates_of(const std::string& board, const std::map<const Member*, Rates>& nodes,
                      FleetFindings& findings) {
  std::map<std::vector<double>, Group> sets;
  for (const auto& [member, rates] : nodes) {
    std::vector<double> set;
    for (const auto& [rate, subjects] : rates) set.insert(set.end(), subjects.size(), rate);
    sets[set].insert(member);
  }
  const Group& most = std::max_element(sets.rbegin(), sets.rend(), [](auto& one, auto& other) {
                        return one.second.size() < other.second.size();
                      })->second;
  const Rates& usual = nodes.at(*most.begin());

  std::map<double, std::pair<Group, Cases>> odd;
  for (const auto& [member, rates] : nodes) {
    const bool lacks_some = std::any_of(usual.begin(), usual.end(), [&own = rates](auto& each) {
      return ports_at(own, each.first) < each.second.size();
    });
    for (const auto& [rate, subjects] : rates) {
      if (subjects.size() <= ports_at(usual, rate) || (usual.contains(rate) && !lacks_some))
        continue;
      odd[rate].first.insert(member);
      odd[rate].second.add(*member, join(subjects, ", "));
    }
  }
  const Trait trait{"rate_differs", board, "The rate of a port of " + board,
                    "See `ibmedic status` there. With `expect.rate_gbps`, a node finds a slow link "
                    "by itself."};
  for (const auto& [rate, found] : odd) {
    findings.push_back(difference(trait, fmt::format("{:g} Gb/s", rate), found.first,
                                  rates_text(usual, usual.size() > 1), most.size()));
    findings.back().cases = found.second.sorted();
  }
}

void compare_rates(const Members& members, const Explained& explained, FleetFindings& findings) {
  std::map<std::pair<std::string, std::string>, std::map<const Member*, Rates>> kinds;
  const auto is_explained = [&](const Finding& finding) { return explained.contains(&finding); };
  for (const Member& member : members) {
    for (const MemberPort& port : member.ports) {
      if (port.is_active == true && port.rate_gbps && !port.board_id.empty() &&
          !has_finding(member, port, is_explained))
        kinds[{port.board_id, port.link_layer}][&member][*port.rate_gbps].push_back(port.subject);
    }
  }
  for (const auto& [kind, nodes] : kinds) compare_rates_of(kind.first, nodes, findings);
}

}  // namespace

FleetFindings differences(const Members& members, const Explained& explained, Severity severity) {
  FleetFindings findings;
  compare_port_counts(members, findings);
  compare_rates(members, explained, findings);
  compare_drivers(members, findings);
  compare_firmware(members, findings);
  for (FleetFinding& each : findings) each.finding.severity = severity;
  return findings;
}

}  // namespace ibmedic::fleet
