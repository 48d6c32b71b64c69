// Nodes that do not answer, identities that two nodes share, and the subnet managers.
#include <fmt/core.h>

#include "cli/sweep/judgement.h"
#include "host/rdma/mad.h"

namespace ibmedic::sweep {
namespace {

using PortIds = std::vector<PortId>;

Strings words_of(const Subnet& subnet, const PortIds& ports) {
  Strings words;
  for (const PortId id : ports) words.push_back(subnet.words(id));
  std::sort(words.begin(), words.end(), natural_less);
  return words;
}

std::vector<bool> leaves_of(const Subnet& subnet) {
  std::vector<bool> is_leaf(subnet.nodes.size());
  for (const Link& link : subnet.links) {
    if (!subnet.is_switch(link.one)) is_leaf[link.other.node] = true;
  }
  return is_leaf;
}

// A silent node does not say who it is, and a silent switch shows at many ports. Without a plan,
// a port counts alone if that port of most leaves has an adapter, and all others count by tier.
std::map<std::string, PortIds> group_silent_ports(const Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  const std::vector<bool> is_leaf = leaves_of(subnet);
  std::map<unsigned, int> adapters_over_switches;  // by the port's number
  for (const Link& link : subnet.links) {
    for (const auto& [near, far] : {std::pair(link.one, link.other), {link.other, link.one}}) {
      if (is_leaf[near.node]) adapters_over_switches[near.port] += subnet.is_switch(far) ? -1 : 1;
    }
  }
  std::map<std::string, PortIds> groups;
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
    for (PortId id{node, 1}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
      if (!subnet.at(id).is_silent) continue;
      if (const auto planned = judgement.planned.silent_node.find(id);
          planned != judgement.planned.silent_node.end()) {
        groups["planned " + planned->second].push_back(id);
      } else if (is_leaf[node] && adapters_over_switches[id.port] > 0) {
        groups["port " + subnet.subject(id)].push_back(id);
      } else {
        groups[is_leaf[node] ? "tier of leaves" : "tier above"].push_back(id);
      }
    }
  }
  return groups;
}

constexpr std::string_view silence_advice =
    "If it has only just started, sweep again. Otherwise its firmware hangs, the cable loses "
    "packets, or an M_Key locks it: look at it, and restart it.";

void report_silent_ports(Judgement& judgement, const PortIds& ports) {
  const auto planned = judgement.planned.silent_node.find(ports.front());
  const bool is_named = planned != judgement.planned.silent_node.end();
  const std::string places = some_of(words_of(judgement.subnet, ports));
  judgement.report(
      {.check = check_id::node_unresponsive,
       .subject = is_named ? planned->second : judgement.subnet.subject(ports.front()),
       .observed = fmt::format("no answer over {} with a link", count_of(ports.size(), "port")),
       .expected = "an answer (every node has a management agent)",
       .message = is_named ? fmt::format("{} does not answer behind {}.", planned->second, places)
                           : fmt::format("What is behind {} does not answer.", places),
       .advice = std::string(silence_advice)});
}

// A duplicate GUID does not identify a node, so this names the port that it is cabled to.
std::string whereabouts(const Subnet& subnet, PortId id) {
  for (const SubnetPort& port : subnet.nodes[id.node].ports) {
    if (port.far && (id.port == 0 || &port == &subnet.at(id)))
      return fmt::format("{} at {}", subnet.nodes[id.node].name, subnet.words(*port.far));
  }
  return subnet.nodes[id.node].name;
}

void report_shared(Judgement& judgement, const std::string& check, const std::string& what,
                   const std::string& value, const PortIds& bearers, std::string advice) {
  Strings places;
  for (const PortId id : bearers) places.push_back(whereabouts(judgement.subnet, id));
  judgement.report(
      {.check = check,
       .subject = value,
       .observed = fmt::format("{} with the {} {}", count_of(bearers.size(), "node"), what, value),
       .expected = fmt::format("one (a {} is an address)", what),
       .message = fmt::format("The {} {} is shared by {}.", what, value, some_of(places)),
       .advice = std::move(advice)});
}

void judge_inactive_links(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  std::vector<const Link*> inactive;
  Strings words;
  for (const Link& link : subnet.links) {
    const auto is_waiting = [&](PortId id) {
      const auto& status = subnet.at(id).status;
      return status && status->state > static_cast<int>(PortState::down) &&
             status->state < static_cast<int>(PortState::active);
    };
    if (!is_waiting(link.one) && !is_waiting(link.other)) continue;
    inactive.push_back(&link);
    words.push_back(subnet.words(link));
  }
  if (inactive.empty()) return;
  judgement.report(
      {.check = check_id::of(CheckId::no_subnet_manager),
       .subject = subnet.subject(inactive.front()->one),
       .observed = count_of(inactive.size(), "link") + " in INIT or ARMED",
       .expected = "ACTIVE (a master answers)",
       .message = fmt::format("The subnet manager has not activated {}.", some_of(words)),
       .advice = "If the link has only just come up, sweep again. Otherwise the manager's log says "
                 "why it leaves the link out."});
}

}  // namespace

void judge_silence(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  if (subnet.is_cut_off) return judgement.unknown(check_id::node_unresponsive, subnet.walk_gap);
  judgement.applies(check_id::node_unresponsive);
  for (const auto& [key, ports] : group_silent_ports(judgement))
    report_silent_ports(judgement, ports);
  for (const SubnetNode& node : subnet.nodes) {
    if (!node.has_fallen_silent) continue;
    judgement.report(
        {.check = check_id::node_unresponsive,
         .subject = node.name,
         .observed = "no answer about its ports",
         .expected = "an answer (every node has a management agent)",
         .message = node.name + " says who it is, and does not answer about its ports.",
         .advice = std::string(silence_advice)});
  }
}

void judge_identities(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  std::map<std::string_view, PortIds> by_guid;
  std::map<unsigned, PortIds> by_lid;
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
    by_guid[subnet.nodes[node].guid].push_back({node, 0});
    for (PortId id{node, 0}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
      const SubnetPort& port = subnet.at(id);
      if (port.guid.empty()) continue;
      // Some cards give a port the node's own GUID.
      if (PortIds& bearers = by_guid[port.guid]; bearers.empty() || bearers.back().node != node)
        bearers.push_back(id);
      // Until a manager has activated it, a port keeps the LID that it had in any subnet.
      if (port.is_active() && port.status->lid != 0) by_lid[port.status->lid].push_back(id);
    }
  }

  // Nodes that share their own GUID mostly share their ports' GUIDs and LIDs too.
  std::set<std::vector<std::size_t>> reported;
  const auto is_news = [&](const PortIds& bearers) {
    if (bearers.size() < 2) return false;
    std::vector<std::size_t> nodes;
    for (const PortId id : bearers) nodes.push_back(id.node);
    return reported.insert(nodes).second;
  };
  judgement.applies(check_id::duplicate_guid);
  for (const auto& [guid, bearers] : by_guid) {
    if (!is_news(bearers)) continue;
    report_shared(judgement, check_id::duplicate_guid, "GUID", std::string(guid), bearers,
                  "Unplug all but one, since the subnet manager cannot route them. Then give each "
                  "the GUID on its label, with `flint --guid` and `sg`.");
  }
  judgement.applies(check_id::duplicate_lid);
  for (const auto& [lid, bearers] : by_lid) {
    if (!is_news(bearers)) continue;
    report_shared(judgement, check_id::duplicate_lid, "LID", std::to_string(lid), bearers,
                  "Have the master sweep the subnet again, as `kill -HUP` does for OpenSM. Two "
                  "subnets that were joined cause this.");
  }
}

void judge_managers(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  Strings masters;
  Strings others;
  std::vector<const Manager*> silent;
  std::string gap = subnet.walk_gap;
  for (const Manager& manager : subnet.managers) {
    const std::string name = subnet.words(manager);
    if (manager.state.is("master")) {
      masters.push_back(name);
    } else if (manager.state) {
      others.push_back(fmt::format("{} is {}", name, *manager.state));
    } else if (manager.state.absent() || manager.state.error() == mad_busy()) {
      gap = fmt::format("the manager on {}: {}", name, manager.state.error().message);
    } else {
      others.push_back(name + " does not answer");
      silent.push_back(&manager);
    }
  }
  if (masters.empty()) {
    if (!gap.empty()) return judgement.unknown(check_id::of(CheckId::no_subnet_manager), gap);
    return judgement.report(
        {.check = check_id::of(CheckId::no_subnet_manager),
         .severity = Severity::critical,
         .subject = "subnet",
         .observed = others.empty() ? "no manager" : some_of(others),
         .expected = "one master (a subnet needs it)",
         .message = "No master subnet manager answers in the subnet of " + subnet.via + ".",
         .advice = "Start OpenSM, or the manager of a switch. Active links keep working meanwhile, "
                   "but no link that comes up can be used."});
  }
  judgement.applies(check_id::of(CheckId::no_subnet_manager));
  judge_inactive_links(judgement);
  judgement.applies(check_id::subnet_managers);
  if (masters.size() > 1) {
    judgement.report(
        {.check = check_id::subnet_managers,
         .subject = "subnet",
         .observed = count_of(masters.size(), "master"),
         .expected = "one (the others stand by)",
         .message = "More than one subnet manager is master: " + some_of(masters) + ".",
         .advice = "If they have only just met, sweep again. Otherwise give them the "
                   "same SM_Key, or stop the one that should not run."});
  }
  for (const Manager* manager : silent) {
    if (subnet.is_cut_off) break;
    const std::string name = subnet.words(*manager);
    judgement.report({.check = check_id::subnet_managers,
                      .subject = name,
                      .observed = manager->state.error().message,
                      .expected = "standby (its port says that a manager runs there)",
                      .message = "The subnet manager on " + name + " does not answer.",
                      .advice = "Restart it, since it could not take over from the master."});
  }
}

}  // namespace ibmedic::sweep
