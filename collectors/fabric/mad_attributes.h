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
  bool is_nvidia = false;
  unsigned port_count = 0;
  unsigned device_id = 0;
};
NodeInfo parse_node_info(std::string_view bytes);
std::string parse_node_description(std::string_view bytes);
SubnetManager parse_sm_info(std::string_view bytes);
std::string_view parse_sm_state(std::string_view sm_info);  // "master", "standby", ...
// Whether a subnet manager has opened the port.
bool parse_has_manager(std::string_view port_info);

// The LIDs and the capability masks are taken from `base`. A switch keeps them only in the PortInfo
// of its port 0; for a card's port, `base` is the same as `bytes`.
PortStatus parse_port_info(std::string_view bytes, std::string_view base);

struct AgentAbilities {
  bool wide_traffic = false;
  bool unicast_and_multicast = false;
  bool transmit_wait = false;
  bool wide_errors = false;
  bool sums_ports = false;  // it answers for `all_ports`
};
constexpr unsigned all_ports = 0xff;
AgentAbilities parse_class_port_info(std::string_view bytes);

// Reads the counters that the performance agent offers. That takes two queries at most, and one
// with `errors_only`.
using AskAgent = std::function<Result<std::string>(unsigned attribute)>;
Result<AgentCounters> read_agent_counters(const AskAgent& ask, const AgentAbilities& abilities,
                                          bool errors_only);

// Performance agents are reached through the default partition, whose key need not be in the first
// slot of the P_Key table.
unsigned default_pkey_index(const Port& port);

}  // namespace ibmedic
