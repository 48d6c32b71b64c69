#include "health/baseline_ports.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

using Members = std::vector<const SeenPort*>;

std::vector<unsigned> common_keys(const Members& members) {
  std::optional<std::vector<unsigned>> common;
  for (const SeenPort* seen : members) {
    // Azure gives each scale set a P_Key of its own, so a virtual function's keys would not fit
    // other nodes.
    if (seen->is_virtual()) return {};
    if (!seen->port.link_layer.is(infiniband_layer)) continue;
    std::vector<unsigned> keys;
    for (const PartitionKey& key : seen->port.pkeys.or_empty()) {
      if (!contains(keys, key.key) && (!common || contains(*common, key.key)))
        keys.push_back(key.key);
    }
    common = std::move(keys);
  }
  return common.value_or(std::vector<unsigned>());
}

// Fills in the keys that a group and the `expect` section have in common.
template <class Keys>
void describe_members(const Node& node, const Members& members, Keys& keys) {
  if (members.empty()) return;
  keys.ports = static_cast<int>(members.size());
  double lowest = members.front()->port.rate.or_empty().gbps;
  for (const SeenPort* seen : members) {
    const bool has_true_rate = !seen->port.link_layer.is(unknown_layer) && !node.is_network_direct;
    lowest = std::min(lowest, has_true_rate ? seen->port.rate.or_empty().gbps : 0);
  }
  keys.rate_gbps = lowest > 0 ? std::optional(lowest) : std::nullopt;
  keys.pkeys = common_keys(members);
}

// Ports belong together if they have the same board, link layer and rate. The largest kind comes
// first.
std::vector<Members> kinds_among(const Members& ports) {
  std::vector<Members> kinds;
  for (const SeenPort* seen : ports) {
    auto kind = std::find_if(kinds.begin(), kinds.end(), [&](const Members& members) {
      const SeenPort& other = *members.front();
      return other.device.board_id.or_empty() == seen->device.board_id.or_empty() &&
             other.port.link_layer == seen->port.link_layer &&
             other.port.rate.or_empty().gbps == seen->port.rate.or_empty().gbps;
    });
    (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(seen);
  }
  std::stable_sort(kinds.begin(), kinds.end(), [](const Members& one, const Members& other) {
    return one.size() > other.size();
  });
  return kinds;
}

bool takes_others(const Node& node, const PortMatch& match, const Members& members) {
  const Expectations trial{.port_groups = {{.match = match}}};
  for (const auto* list : {&node.ports, &node.other_ports}) {
    for (const SeenPort& seen : *list) {
      if (seen.port.active() && seen.pool.group == nullptr && !contains(members, &seen) &&
          group_of(trial, seen.device, seen.port) != nullptr)
        return true;
    }
  }
  return false;
}

template <class Value>
void add_once(std::vector<Value>& values, const Value& value) {
  if (!contains(values, value)) values.push_back(value);
}

// A board id is the same on every node of a kind, so it is tried first. A PCI address is too, but
// not in a VM.
PortMatch match_for(const Node& node, const Members& members) {
  PortMatch match;
  std::vector<int> numbers;
  Strings addresses;
  Strings names;
  bool has_fixed_addresses = true;
  for (const SeenPort* seen : members) {
    add_once(numbers, static_cast<int>(seen->port.number));
    add_once(addresses, seen->device.pci_address.or_empty());
    add_once(names, seen->device.name);
    has_fixed_addresses &= seen->device.pci_address && !seen->is_virtual();
  }
  if (const auto& board = members.front()->device.board_id) {
    match.board_ids = {*board};
    if (!takes_others(node, match, members)) return match;
    match.ports = numbers;
    if (!takes_others(node, match, members)) return match;
  }
  match = {};
  if (has_fixed_addresses) {
    match.pci_addresses = addresses;
  } else if (const auto pattern = Pattern::parse("^(" + join(names, "|") + ")$")) {
    match.devices = {*pattern};
  }
  if (takes_others(node, match, members)) match.ports = numbers;
  return match;
}

// Nothing on the node says what a port is used for, so the name says what it is.
std::string name_for(const PortGroup& group, const Expectations& expect) {
  std::string stem = group.link_layer.empty() ? "fabric" : to_lower(group.link_layer);
  if (group.rate_gbps) stem += fmt::format("-{:.0f}", *group.rate_gbps);
  std::string name = stem;
  const auto is_taken = [&](const PortGroup& other) { return other.name == name; };
  for (int number = 2; std::any_of(expect.port_groups.begin(), expect.port_groups.end(), is_taken);
       ++number)
    name = fmt::format("{}-{}", stem, number);
  return name;
}

}  // namespace

void describe_ports(const Node& node, Expectations& expect) {
  Members ungrouped;
  for (const Pool& pool : node.pools) {
    Members members;
    for (const SeenPort& seen : node.ports) {
      if (&seen.pool == &pool && seen.port.active()) members.push_back(&seen);
    }
    if (pool.group == nullptr) {
      ungrouped = members;
    } else {
      describe_members(node, members, expect.port_groups.emplace_back(*pool.group));
    }
  }
  if (ungrouped.empty()) return;
  const std::vector<Members> kinds = kinds_among(ungrouped);
  const SeenPort& first = *ungrouped.front();
  if (kinds.size() == 1 && !first.port.link_layer.is(unknown_layer)) {
    if (first.is_unasked) expect.link_layers = Strings{*first.port.link_layer};
    return describe_members(node, ungrouped, expect);
  }
  for (const Members& members : kinds) {
    PortGroup group{.match = match_for(node, members)};
    const auto& layer = members.front()->port.link_layer;
    if (!layer.is(unknown_layer)) group.link_layer = layer.or_empty();
    describe_members(node, members, group);
    group.name = name_for(group, expect);
    expect.port_groups.push_back(std::move(group));
  }
  // What is down now, and in no group, is a spare.
  const auto is_left_over = [&](const SeenPort& seen) {
    return group_of(expect, seen.device, seen.port) == nullptr;
  };
  if (std::any_of(node.ports.begin(), node.ports.end(), is_left_over)) expect.ports = 0;
}

}  // namespace ibmedic
