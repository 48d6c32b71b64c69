// Slurm wants a tree in which each host has one leaf. A fabric in rails gives a host many, so the
// leaves that serve the same hosts become one switch.
#include <fmt/core.h>

#include <cctype>

#include "base/hostlist.h"
#include "cli/sweep/names.h"
#include "cli/sweep/output.h"

namespace ibmedic::sweep {
namespace {

constexpr std::size_t slurm_name_limit = 63;

bool is_safe_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte < 0x80 && (std::isalnum(byte) != 0 || letter == '-' || letter == '_');
}

// Slurm reads the digits that end a name as a number.
bool overflows_in_slurm(std::string_view name) {
  constexpr std::size_t too_many = 19;
  return name.size() >= too_many && all_digits(name.substr(name.size() - too_many));
}

bool is_host_name(std::string_view name) {
  return !name.empty() && name.size() <= slurm_name_limit && name.front() != '-' &&
         !overflows_in_slurm(name) && std::all_of(name.begin(), name.end(), is_safe_letter);
}

using Indexes = std::set<std::size_t>;

struct SlurmSwitch {
  Indexes members;  // the real switches
  Strings hosts;
  Indexes children;
  std::string name;
};

class Topology {
 public:
  Topology(const Subnet& subnet, const std::set<std::string>& wanted)
      : subnet_(subnet), wanted_(wanted), neighbours_(subnet.nodes.size()) {
    for (const Link& link : subnet.links) {
      if (subnet.is_switch(link.one)) {
        neighbours_[link.one.node].insert(link.other.node);
        neighbours_[link.other.node].insert(link.one.node);
      } else if (subnet.is_switch(link.other)) {
        take_adapter(link);
      }
    }
  }

  Result<std::string> text() {
    if (leaves_of_host_.empty())
      return invalid(
          "no adapter on a switch has a host's name as its description; rdma-ndd sets it");
    for (Indexes level = add_leaves(); !level.empty();) level = add_level_above(level);
    add_root();

    std::string text = "# For TopologyPlugin=topology/tree, written by `ibmedic sweep`.\n";
    if (unnamed_ > 0)
      text +=
          fmt::format("# Left out for lack of a host's name: {}.\n", count_of(unnamed_, "adapter"));
    Strings unseen;
    for (const std::string& host : wanted_) {
      if (!leaves_of_host_.contains(host) && is_host_name(host)) unseen.push_back(host);
    }
    if (!unseen.empty()) text += "# Not in the subnet: " + fold_hostlist(unseen) + "\n";
    for (SlurmSwitch& each : switches_) {
      each.name = unique_name(each);
      Strings children;
      for (const std::size_t child : each.children) children.push_back(switches_[child].name);
      text +=
          fmt::format("SwitchName={} {}={}\n", each.name, children.empty() ? "Nodes" : "Switches",
                      fold_hostlist(children.empty() ? each.hosts : children));
    }
    return text;
  }

 private:
  void take_adapter(const Link& link) {
    const std::string host = adapter_name_of(subnet_.nodes[link.one.node]).host;
    if (!is_host_name(host)) {
      ++unnamed_;
    } else if (wanted_.empty() || wanted_.contains(host)) {
      leaves_of_host_[host].push_back(link.other.node);
      hosts_of_leaf_[link.other.node].insert(host);
    }
  }

  std::vector<std::size_t> by_name(const Indexes& nodes) const {
    std::vector<std::size_t> sorted(nodes.begin(), nodes.end());
    std::sort(sorted.begin(), sorted.end(), [&](std::size_t one, std::size_t other) {
      return natural_less(subnet_.nodes[one].name, subnet_.nodes[other].name);
    });
    return sorted;
  }

  // Two leaves must share most of their hosts, so that one stray cable joins no racks.
  void add_leaf_with_its_like(std::size_t leaf) {
    const std::set<std::string>& hosts = hosts_of_leaf_[leaf];
    std::map<std::size_t, std::size_t> shared;
    for (const std::string& host : hosts) {
      const std::vector<std::size_t>& leaves = leaves_of_host_[host];
      for (const std::size_t other : Indexes(leaves.begin(), leaves.end())) ++shared[other];
    }
    SlurmSwitch& merged = switches_.emplace_back();
    for (const auto& [other, count] : shared) {
      if (2 * count > std::max(hosts.size(), hosts_of_leaf_[other].size()) &&
          place_of_.try_emplace(other, switches_.size() - 1).second)
        merged.members.insert(other);
    }
  }

  Indexes add_leaves() {
    Indexes leaves;
    for (const auto& [leaf, hosts] : hosts_of_leaf_) leaves.insert(leaf);
    for (const std::size_t leaf : by_name(leaves)) {
      if (!place_of_.contains(leaf)) add_leaf_with_its_like(leaf);
    }
    for (const auto& [host, its_leaves] : leaves_of_host_) {
      std::map<std::size_t, std::size_t> cables;
      for (const std::size_t leaf : its_leaves) ++cables[place_of_[leaf]];
      const auto most = std::max_element(cables.begin(), cables.end(), [](auto one, auto other) {
        return one.second < other.second;
      });
      switches_[most->first].hosts.push_back(host);
    }
    // A leaf whose hosts all stand elsewhere counts as any other switch.
    std::erase_if(switches_, [](const SlurmSwitch& each) { return each.hosts.empty(); });
    place_of_.clear();
    leaves.clear();
    for (std::size_t index = 0; index < switches_.size(); ++index) {
      for (const std::size_t member : switches_[index].members) {
        place_of_[member] = index;
        leaves.insert(member);
      }
    }
    return leaves;
  }

  // Switches with the same children become one, since Slurm weighs each for every job.
  Indexes add_level_above(const Indexes& level) {
    std::map<std::size_t, Indexes> children_of;
    Indexes above;
    for (const std::size_t node : level) {
      for (const std::size_t neighbour : neighbours_[node]) {
        if (place_of_.contains(neighbour)) continue;
        children_of[neighbour].insert(place_of_[node]);
        above.insert(neighbour);
      }
    }
    std::map<Indexes, std::size_t> with_children;
    for (const std::size_t node : by_name(above)) {
      const Indexes& children = children_of[node];
      // A switch above a single one adds nothing to the tree.
      if (children.size() == 1) {
        place_of_[node] = *children.begin();
        continue;
      }
      const auto [entry, is_new] = with_children.try_emplace(children, switches_.size());
      if (is_new) switches_.push_back({.children = children});
      switches_[entry->second].members.insert(node);
      place_of_[node] = entry->second;
    }
    return above;
  }

  // A job spans only hosts that have a switch in common, and all of a subnet can reach each other.
  void add_root() {
    std::vector<Indexes> leaves_under;
    Indexes tops;
    std::size_t leaves = 0;
    for (const SlurmSwitch& each : switches_) {
      Indexes under;
      if (each.children.empty()) under.insert(leaves++);
      for (const std::size_t child : each.children) {
        under.insert(leaves_under[child].begin(), leaves_under[child].end());
        tops.erase(child);
      }
      tops.insert(leaves_under.size());
      leaves_under.push_back(std::move(under));
    }
    const auto spans_all = [&](std::size_t top) { return leaves_under[top].size() == leaves; };
    if (std::none_of(tops.begin(), tops.end(), spans_all)) switches_.push_back({.children = tops});
  }

  std::string unique_name(const SlurmSwitch& each) {
    std::string name = "fabric";
    if (!each.members.empty()) {
      const SubnetNode& first = subnet_.nodes[by_name(each.members).front()];
      name = first.name.substr(0, slurm_name_limit - 8);
      std::replace_if(
          name.begin(), name.end(), [](char letter) { return !is_safe_letter(letter); }, '_');
      if (is_factory_description(first.name) || has_text(first.name, first.guid)) {
        name = "switch-" + first.guid;
        std::erase(name, ':');
      }
      if (overflows_in_slurm(name)) name += '_';
    }
    std::string unique = name;
    for (int number = 2; !names_.insert(to_lower(unique)).second; ++number)
      unique = fmt::format("{}_{}", name, number);
    return unique;
  }

  const Subnet& subnet_;
  const std::set<std::string>& wanted_;
  std::vector<Indexes> neighbours_;
  std::map<std::string, std::vector<std::size_t>> leaves_of_host_;
  std::map<std::size_t, std::set<std::string>> hosts_of_leaf_;
  std::size_t unnamed_ = 0;

  std::vector<SlurmSwitch> switches_;  // each after its children
  std::map<std::size_t, std::size_t> place_of_;
  std::set<std::string> names_;
};

}  // namespace

Result<std::string> slurm_topology(const Subnet& subnet, const std::set<std::string>& hosts) {
  if (!subnet.walk_gap.empty()) return invalid(subnet.walk_gap);
  if (const std::string silence = subnet.first_silence(); !silence.empty())
    return invalid(silence + " does not answer");
  return Topology(subnet, hosts).text();
}

}  // namespace ibmedic::sweep
