#pragma once

#include <functional>
#include <string_view>

#include "host/rdma/mad.h"
#include "model/fabric.h"

// The attributes that are asked for, as the InfiniBand specification lays them out. A field beyond
// the end of the bytes reads as zero.
namespace ibmedic {

namespace attribute {
constexpr unsigned class_port_info = 0x01;
constexpr unsigned node_description = 0x10;
constexpr unsigned node_info = 0x11;
constexpr unsigned port_counters = 0x12;
constexpr unsigned port_info = 0x15;
constexpr unsigned port_counters_extended = 0x1d;
constexpr unsigned sm_info = 0x20;
}  // namespace attribute

struct NodeInfo {
  bool is_switch = false;
  std::string guid;
  std::string port_guid;
  unsigned arrival_port = 0;
};
NodeInfo parse_node_info(std::string_view bytes);
std::string parse_node_description(std::string_view bytes);
SubnetManager parse_sm_info(std::string_view bytes);

// A switch has its LID and its capabilities in port 0 alone; a card's port is its own `base`.
PortStatus parse_port_info(std::string_view bytes, std::string_view base);

struct AgentAbilities {
  bool wide_traffic = false;
  bool unicast_and_multicast = false;
  bool transmit_wait = false;
  bool wide_errors = false;
};
AgentAbilities parse_class_port_info(std::string_view bytes);

// Asks for what the agent has, in two queries at most, and in one where `errors_only`.
using AskAgent = std::function<Result<std::string>(unsigned attribute)>;
Result<AgentCounters> read_agent_counters(const AskAgent& ask, const AgentAbilities& abilities,
                                          bool errors_only);

// Agents are reached through the default partition, which need not be in the first slot.
unsigned default_pkey_index(const Port& port);

}  // namespace ibmedic
