#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "model/cable.h"
#include "model/fabric.h"

// What one sweep has seen of a subnet. All its text is printable.
namespace ibmedic::sweep {

constexpr unsigned highest_port = 254;

struct PortId {
  std::size_t node = 0;  // an index into Subnet::nodes
  unsigned port = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a null pointer in any such operator.
  auto operator<=>(const PortId&) const = default;
};

// The ports by which a query leaves each switch on its way.
using Route = std::vector<std::uint8_t>;

struct PortCounts {
  Counts errors;         // those that are not zero
  Counts traffic;        // empty unless it was asked for
  bool is_wide = false;  // the error counters have 64 bits, and never stop

  std::uint64_t error(std::string_view name) const;
};

struct BitErrors {
  BitErrorRatios averages;  // since the counters were cleared
  std::optional<std::uint64_t> symbol_errors;
};

struct SubnetPort {
  std::optional<PortStatus> status;  // unset if it could not be read
  std::optional<PortId> far;
  bool is_silent = false;  // it has a link, and what is at the far end does not answer
  bool has_manager = false;
  // A switch has these two only at its port 0.
  std::string guid;
  Route route;
  // An error here has Cause::absent if the port was not asked.
  Result<PortCounts> counts;
  Result<BitErrors> bit_errors;

  bool has_link() const;
  bool is_active() const;
  bool is_down() const { return status && !has_link(); }
};

struct SubnetNode {
  bool is_switch = false;
  bool is_nvidia = false;
  unsigned device_id = 0;
  std::string guid;
  std::string description;
  std::string name;        // unique in the subnet
  std::string given_name;  // by the node name map
  // It said what it is, and then left a query unanswered.
  bool has_fallen_silent = false;
  std::vector<SubnetPort> ports;  // by number
};

struct Manager {
  std::optional<PortId> place;  // unset if the walk did not reach it
  std::string guid;
  unsigned priority = 0;
  Result<std::string> state;  // "master", "standby", or why it did not say
};

// For a cable with an adapter, that is `one`. A port whose far end is not known is both ends.
struct Link {
  PortId one;
  PortId other;
};

struct Subnet {
  std::string via;  // the local port, such as "mlx5_0:1"
  PortId start;
  std::vector<SubnetNode> nodes;
  std::vector<Link> links;  // in the order of their names
  std::vector<Manager> managers;
  // Why some of the subnet was not looked for. It is empty after a whole walk.
  std::string walk_gap;
  bool has_run_out_of_time = false;
  // The local link stopped carrying queries on the way, so silence says nothing of other nodes.
  bool is_cut_off = false;
  std::uint64_t queries = 0;
  Duration took{};

  const SubnetPort& at(PortId id) const { return nodes[id.node].ports[id.port]; }
  SubnetPort& at(PortId id) { return nodes[id.node].ports[id.port]; }
  bool is_switch(PortId id) const { return nodes[id.node].is_switch; }
  // The port that holds this one's GUID, route and LID.
  const SubnetPort& address_of(PortId id) const {
    return at({id.node, is_switch(id) ? 0 : id.port});
  }
  unsigned lid_of(PortId id) const;
  std::size_t switch_count() const;
  Reading<Rate> rate_of(const Link& link) const;
  bool is_complete() const { return walk_gap.empty() && !has_run_out_of_time; }
  // Names something that does not answer, and so may hide other nodes. It is empty if all answer.
  std::string first_silence() const;

  std::string subject(PortId id) const;  // "leaf07:12"
  std::string words(PortId id) const;    // "leaf07 port 12"
  std::string words(const Link& link) const;
  std::string words(const Manager& manager) const;
};

// The error counters that every performance agent has.
const Strings& error_counter_names();

}  // namespace ibmedic::sweep
