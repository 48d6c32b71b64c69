#include "cli/sweep/walk.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "collectors/fabric/mad_attributes.h"

namespace ibmedic::sweep {
namespace {

// The first route to a switch may cross a bad link.
constexpr std::size_t routes_for_each_switch = 3;
// Every further query to a switch that has fallen silent would cost its whole timeout.
constexpr int failures_for_each_route = 2;

// Who answered at the far end of a port.
struct Sighting {
  std::string guid;
  unsigned port = 0;

  bool operator==(const Sighting&) const = default;
};

// The walk goes in waves. The queries of a wave are sent side by side, and their answers are then
// taken in order, so that the result does not depend on which came first.
//
// A link between switches is asked about from both ends. Only that tells a second way to a known
// switch from another switch with the same GUID.
class Walk {
 public:
  explicit Walk(Asker& asker) : asker_(asker) {}

  Result<Subnet> run(unsigned own_port) {
    if (const Outcome begun = begin(own_port); !begun) return begun.error();
    for (;;) {
      if (!unread_.empty()) {
        read_nodes();
      } else if (!unprobed_.empty()) {
        probe(std::exchange(unprobed_, {}), 1);
      } else if (!claims_.empty()) {
        settle_claims();
      } else if (!unanswered_.empty()) {
        probe_again();
      } else {
        break;
      }
    }
    if (asker_.has_run_out()) note_gap("the deadline ended during the walk");
    return std::move(subnet_);
  }

 private:
  // A port from which a switch with a known GUID has answered.
  struct Claim {
    PortId from;
    NodeInfo answer;
  };

  struct NodeReading {
    std::string base;  // the PortInfo of a switch's port 0
    int failures = 0;
  };

  struct SwitchWays {
    std::vector<Route> spare;
    std::size_t count = 1;
    bool is_stalled = false;  // it waits for another route
  };

  Outcome begin(unsigned own_port) {
    const auto identity = asker_.ask({MadQuery::Target::own_port, attribute::node_info});
    if (!identity) return identity.error().within("the port itself cannot be asked");
    NodeInfo own = parse_node_info(*identity);
    // A plane of a multi-plane card may give another number than the port has.
    own.arrival_port = own_port;
    own.is_switch = false;
    subnet_.start = {add_node(own), own_port};
    reach_adapter_port(subnet_.start, own, {});
    read_nodes();
    const SubnetPort& port = subnet_.at(subnet_.start);
    if (!port.status) return failure("the port itself does not give its state");
    if (!port.has_link()) return failure("the link is down");
    unprobed_ = {subnet_.start};
    return done;
  }

  void note_gap(const std::string& reason) {
    if (subnet_.walk_gap.empty()) subnet_.walk_gap = reason;
  }

  std::size_t add_node(const NodeInfo& info) {
    std::vector<std::size_t>& bearers = by_guid_[info.guid];
    SubnetNode& node = subnet_.nodes.emplace_back(SubnetNode{.is_switch = info.is_switch,
                                                             .is_nvidia = info.is_nvidia,
                                                             .device_id = info.device_id,
                                                             .guid = info.guid});
    node.ports.resize(1 + std::max(std::min(info.port_count, highest_port), info.arrival_port));
    port_count_ += node.ports.size();
    ++(info.is_switch ? asker_.progress().switches : asker_.progress().adapters);
    return bearers.emplace_back(subnet_.nodes.size() - 1);
  }

  bool has_room() {
    if (subnet_.nodes.size() < node_limit && port_count_ < port_limit) return true;
    note_gap(fmt::format("the subnet has more than {} nodes or {} ports", node_limit, port_limit));
    return false;
  }

  Route route_through(PortId from) const {
    if (from == subnet_.start) return {};
    Route route = subnet_.address_of(from).route;
    route.push_back(static_cast<std::uint8_t>(from.port));
    return route;
  }

  void connect(PortId one, PortId other) {
    for (const auto& [near, far] : {std::pair(one, other), {other, one}}) {
      subnet_.at(near).far = far;
      subnet_.at(near).is_silent = false;
    }
  }

  void reach_adapter_port(PortId id, const NodeInfo& info, Route route) {
    subnet_.at(id).guid = info.port_guid;
    subnet_.at(id).route = std::move(route);
    unread_.push_back(id);
  }

  // Reads the descriptions and the ports of the nodes that were found last.
  void read_nodes() {
    const std::vector<PortId> wave = std::exchange(unread_, {});
    std::vector<NodeReading> readings(wave.size());
    read_descriptions(wave);
    read_own_ports(wave, readings);
    read_switch_ports(wave, readings);
    for (std::size_t index = 0; index < wave.size(); ++index) {
      const PortId id = wave[index];
      SubnetNode& node = subnet_.nodes[id.node];
      const bool has_failed = readings[index].failures > 0;
      node.has_fallen_silent = has_failed || (node.has_fallen_silent && !node.is_switch);
      if (!node.is_switch) continue;
      if (has_failed) {
        ways_[id.node].is_stalled = true;
        if (try_other_route(id.node)) continue;
      }
      queue_probes(id.node);
    }
  }

  void read_descriptions(const std::vector<PortId>& wave) {
    asker_.ask_each(
        wave.size(),
        [&](std::size_t index) {
          return query_to(subnet_, wave[index], attribute::node_description);
        },
        [&](std::size_t index, const Result<std::string>& answer) {
          if (answer) subnet_.nodes[wave[index].node].description = parse_node_description(*answer);
        });
  }

  void read_own_ports(const std::vector<PortId>& wave, std::vector<NodeReading>& readings) {
    asker_.ask_each(
        wave.size(),
        [&](std::size_t index) {
          return query_to(subnet_, wave[index], attribute::port_info, wave[index].port);
        },
        [&](std::size_t index, const Result<std::string>& info) {
          readings[index].failures += info.failed() ? 1 : 0;
          if (!info) return;
          subnet_.at(wave[index]).status = parse_port_info(*info, *info);
          subnet_.at(wave[index]).has_manager = parse_has_manager(*info);
          if (subnet_.is_switch(wave[index])) readings[index].base = *info;
        });
  }

  void read_switch_ports(const std::vector<PortId>& wave, std::vector<NodeReading>& readings) {
    std::vector<std::pair<PortId, NodeReading*>> ports;
    for (std::size_t index = 0; index < wave.size(); ++index) {
      if (readings[index].base.empty()) continue;
      for (PortId id{wave[index].node, 1}; id.port < subnet_.nodes[id.node].ports.size();
           ++id.port) {
        if (!subnet_.at(id).status) ports.emplace_back(id, &readings[index]);
      }
    }
    asker_.ask_each(
        ports.size(),
        [&](std::size_t index) -> std::optional<MadQuery> {
          const auto [id, reading] = ports[index];
          if (reading->failures >= failures_for_each_route) return std::nullopt;
          return query_to(subnet_, id, attribute::port_info, id.port);
        },
        [&](std::size_t index, const Result<std::string>& info) {
          const auto [id, reading] = ports[index];
          if (info) subnet_.at(id).status = parse_port_info(*info, reading->base);
          // A switch refuses the number of a port that is not in use since another was split.
          reading->failures += info.failed() && info.error().cause != Cause::invalid ? 1 : 0;
        });
  }

  bool try_other_route(std::size_t node) {
    SwitchWays& ways = ways_[node];
    if (!ways.is_stalled || ways.spare.empty()) return false;
    subnet_.at({node, 0}).route = std::move(ways.spare.back());
    ways.spare.pop_back();
    ways.is_stalled = false;
    unread_.push_back({node, 0});
    return true;
  }

  void queue_probes(std::size_t node) {
    const std::vector<SubnetPort>& ports = subnet_.nodes[node].ports;
    for (unsigned port = 1; port < ports.size(); ++port) {
      if (ports[port].far || !ports[port].has_link() || sightings_.contains({node, port})) continue;
      if (ports[0].route.size() + 2 > MadQuery::hop_limit)
        return note_gap(fmt::format("a route has more than {} hops", MadQuery::hop_limit));
      unprobed_.push_back({node, port});
    }
  }

  static Result<NodeInfo> far_node_in(const Result<std::string>& answer) {
    if (!answer) return answer.error();
    NodeInfo info = parse_node_info(*answer);
    if (info.arrival_port < 1 || info.arrival_port > highest_port)
      return invalid("it names no port");
    return info;
  }

  // Asks who is at the far end of each port.
  void probe(const std::vector<PortId>& wave, int tries, Duration spared = 0ms) {
    const bool is_first_try = spared == 0ms;
    std::vector<Result<NodeInfo>> answers(wave.size());
    std::vector<Route> routes(wave.size());
    asker_.ask_each(
        wave.size(),
        [&](std::size_t index) -> std::optional<MadQuery> {
          if (subnet_.at(wave[index]).far || (!is_first_try && asker_.pace().time_left() <= spared))
            return std::nullopt;
          routes[index] = route_through(wave[index]);
          return query_along(routes[index], attribute::node_info);
        },
        [&](std::size_t index, const Result<std::string>& answer) {
          answers[index] = far_node_in(answer);
        },
        tries);
    for (std::size_t index = 0; index < wave.size(); ++index) {
      const PortId from = wave[index];
      if (subnet_.at(from).far || answers[index].absent()) continue;
      subnet_.at(from).is_silent = !answers[index];
      if (answers[index]) {
        sightings_[from] = {answers[index]->guid, answers[index]->arrival_port};
        take_answer(from, *answers[index]);
      } else if (is_first_try) {
        unanswered_.push_back(from);
      }
    }
  }

  // Each unanswered query costs a timeout. So further tries wait until all else is found, and leave
  // half of the time for the counters.
  void probe_again() {
    const std::vector<PortId> wave = std::exchange(unanswered_, {});
    if (asker_.tries() > 1)
      probe(wave, asker_.tries() - 1, std::max<Duration>(asker_.pace().time_left() / 2, 1ms));
  }

  void take_answer(PortId from, const NodeInfo& info) {
    const auto known = by_guid_.find(info.guid);
    if (known == by_guid_.end()) return add_far_end(from, info);
    if (info.is_switch) return claims_.push_back({from, info});
    // Only a few are tried, since a whole batch of cards may have been given one GUID.
    const std::size_t candidates = std::min<std::size_t>(known->second.size(), 4);
    for (const std::size_t node : std::span(known->second).last(candidates)) {
      const PortId id{node, info.arrival_port};
      if (subnet_.is_switch(id) || !has_free_port(id)) continue;
      connect(from, id);
      return reach_adapter_port(id, info, route_through(from));
    }
    add_far_end(from, info);
  }

  bool has_free_port(PortId id) const {
    return id.port < subnet_.nodes[id.node].ports.size() && !subnet_.at(id).far;
  }

  void add_far_end(PortId from, const NodeInfo& info) {
    if (!has_room()) return;
    const PortId id{add_node(info), info.arrival_port};
    connect(from, id);
    if (!info.is_switch) return reach_adapter_port(id, info, route_through(from));
    subnet_.at({id.node, 0}).guid = info.port_guid;
    subnet_.at({id.node, 0}).route = route_through(from);
    unread_.push_back({id.node, 0});
  }

  // Whether a cable between the two ports fits all that has been seen.
  bool may_be_cabled(PortId from, PortId to) {
    if (from == to || !subnet_.is_switch(to) || !has_free_port(to)) return false;
    const Sighting expected{subnet_.nodes[from.node].guid, from.port};
    if (const auto seen = sightings_.find(to); seen != sightings_.end())
      return seen->second == expected;
    if (!subnet_.at(to).is_down()) return true;
    // The link may have come up since that port was read.
    const Route route = route_through(to);
    const auto answer = far_node_in(asker_.ask(query_along(route, attribute::node_info)));
    if (!answer) return answer.absent();
    return Sighting{answer->guid, answer->arrival_port} == expected;
  }

  void settle_claims() {
    // A second switch with the same GUID must be explored before the next claim to it is judged.
    std::set<std::string> unexplored;
    for (Claim& claim : std::exchange(claims_, {})) {
      if (subnet_.at(claim.from).far) continue;
      if (unexplored.contains(claim.answer.guid)) {
        claims_.push_back(std::move(claim));
      } else if (!join_known_switch(claim)) {
        add_far_end(claim.from, claim.answer);
        unexplored.insert(claim.answer.guid);
      }
    }
  }

  bool join_known_switch(const Claim& claim) {
    for (const std::size_t node : by_guid_[claim.answer.guid]) {
      const PortId to{node, claim.answer.arrival_port};
      if (!may_be_cabled(claim.from, to)) continue;
      connect(claim.from, to);
      if (SwitchWays& ways = ways_[node]; ways.count < routes_for_each_switch) {
        ++ways.count;
        ways.spare.push_back(route_through(claim.from));
        try_other_route(node);
      }
      return true;
    }
    return false;
  }

  Asker& asker_;
  Subnet subnet_;
  std::size_t port_count_ = 0;
  std::unordered_map<std::string, std::vector<std::size_t>> by_guid_;
  std::map<PortId, Sighting> sightings_;
  std::map<std::size_t, SwitchWays> ways_;

  std::vector<PortId> unread_;  // an adapter's port, or a switch's port 0
  std::vector<PortId> unprobed_;
  std::vector<Claim> claims_;
  std::vector<PortId> unanswered_;
};

}  // namespace

Result<Subnet> walk_subnet(Asker& asker, unsigned own_port) { return Walk(asker).run(own_port); }

}  // namespace ibmedic::sweep
