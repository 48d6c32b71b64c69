#include "cli/sweep/plan_match.h"

#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "cli/sweep/names.h"

namespace ibmedic::sweep {
namespace {

using NodeList = std::vector<std::size_t>;

class NodeIndex {
 public:
  explicit NodeIndex(const Subnet& subnet) : subnet_(subnet) {
    for (std::size_t index = 0; index < subnet.nodes.size(); ++index) {
      const SubnetNode& node = subnet.nodes[index];
      add(by_guid_, node.guid, index);
      for (const SubnetPort& port : node.ports) add(by_guid_, port.guid, index);
      for (const std::string& name : {node.given_name, node.description}) {
        add(by_name_, name, index);
        add(by_name_, plain_switch_name(name), index);
        if (node.is_switch) continue;
        const AdapterName adapter = parse_adapter_name(name);
        add(by_host_, adapter.host, index);
        if (!adapter.device.empty()) add(by_name_, adapter.host + " " + adapter.device, index);
      }
    }
  }

  const NodeList& with_guid(const std::string& guid) const { return find(by_guid_, guid); }

  const NodeList& with_name(const std::string& name) const {
    const AdapterName wanted = parse_adapter_name(name);
    for (const std::string& spelling : {name, wanted.host + " " + wanted.device}) {
      if (const NodeList& nodes = find(by_name_, spelling); !nodes.empty()) return nodes;
    }
    if (wanted.device.empty()) {
      const NodeList& nodes = find(by_host_, wanted.host);
      return nodes.empty() ? find(by_name_, wanted.host) : nodes;
    }
    // An adapter whose description is only its host's name may be any device.
    const NodeList& bare = find(by_host_, wanted.host);
    const bool is_bare =
        bare.size() == 1 && adapter_name_of(subnet_.nodes[bare.front()]).device.empty();
    return is_bare ? bare : find(by_host_, "");
  }

 private:
  using Index = std::unordered_map<std::string, NodeList>;

  static void add(Index& index, std::string_view key, std::size_t node) {
    if (key.empty()) return;
    if (NodeList& nodes = index[to_lower(key)]; nodes.empty() || nodes.back() != node)
      nodes.push_back(node);
  }

  static const NodeList& find(const Index& index, const std::string& key) {
    static const NodeList none;
    const auto found = index.find(to_lower(key));
    return found == index.end() ? none : found->second;
  }

  const Subnet& subnet_;
  Index by_guid_;
  Index by_name_;
  Index by_host_;
};

class PlanMatching {
 public:
  PlanMatching(const CablePlan& plan, const Subnet& subnet) : subnet_(subnet), index_(subnet) {
    for (const PlannedCable& cable : plan.cables) {
      for (const PlannedEnd* end : {&cable.one, &cable.other}) {
        if (!end->guid.empty()) guids_of_name_[to_lower(end->node_words())].insert(end->guid);
      }
    }
    for (const PlannedCable& cable : plan.cables) {
      for (const PlannedEnd* end : {&cable.one, &cable.other}) {
        if (const auto node = by_name(*end); node && !end->guid.empty())
          planned_guid_[*node] = end->guid;
      }
    }
  }

  MatchedEnd port_of(const PlannedEnd& end) const {
    auto node = by_name(end);
    if (!node && !end.guid.empty()) node = by_guid(end);
    if (!node) return node.error();
    const SubnetNode& found = subnet_.nodes[*node];
    if (end.port >= found.ports.size())
      return invalid(fmt::format("{} has no port {}", found.name, end.port));
    if (end.port != 0) return PortId{*node, end.port};
    std::vector<PortId> linked;
    for (PortId id{*node, 1}; id.port < found.ports.size(); ++id.port) {
      if (subnet_.at(id).has_link()) linked.push_back(id);
    }
    if (found.is_switch || linked.size() != 1)
      return invalid("it does not say which port of " + found.name + " is meant");
    return linked.front();
  }

 private:
  Result<std::size_t> by_name(const PlannedEnd& end) const {
    if (end.name.empty()) return {};
    const std::string name = end.node_words();
    if (!end.guid.empty() &&
        (is_factory_description(name) || guids_of_name_.at(to_lower(name)).size() > 1))
      return {};
    const NodeList& nodes = index_.with_name(name);
    if (nodes.size() < 2) return nodes.empty() ? Result<std::size_t>() : nodes.front();
    return invalid(fmt::format("{} fits {} nodes, such as {} and {}; name one, or give its GUID",
                               quote(name), nodes.size(), subnet_.nodes[nodes[0]].name,
                               subnet_.nodes[nodes[1]].name));
  }

  Result<std::size_t> by_guid(const PlannedEnd& end) const {
    Result<std::size_t> found;
    for (const std::size_t node : index_.with_guid(end.guid)) {
      // A card that was moved to another host has taken the place of that host's card.
      const auto taken = planned_guid_.find(node);
      if (taken != planned_guid_.end() && taken->second != end.guid) continue;
      if (found) return invalid("more than one node has the GUID " + end.guid);
      found = node;
    }
    return found;
  }

  const Subnet& subnet_;
  const NodeIndex index_;
  std::unordered_map<std::string, std::set<std::string>> guids_of_name_;
  std::unordered_map<std::size_t, std::string> planned_guid_;  // of the nodes found by name
};

}  // namespace

std::vector<MatchedCable> match_plan(const CablePlan& plan, const Subnet& subnet) {
  const PlanMatching matching(plan, subnet);
  std::vector<MatchedCable> matched;
  for (const PlannedCable& cable : plan.cables)
    matched.push_back({matching.port_of(cable.one), matching.port_of(cable.other)});
  return matched;
}

}  // namespace ibmedic::sweep
