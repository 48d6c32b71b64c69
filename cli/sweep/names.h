#pragma once

#include <map>

#include "cli/sweep/subnet.h"

// What nodes are called, and what their descriptions tell.
namespace ibmedic::sweep {

// Takes the first line off the text, and trims it. It needs less memory than split().
std::string_view take_line(std::string_view& text);

// Takes "0x0002c90300a1b2c3" and "0002:c903:00a1:b2c3", and gives the second form.
std::optional<std::string> parse_guid(std::string_view text);

using NodeNames = std::map<std::string, std::string>;  // by GUID

// Reads the lines `0x<guid> "name"` of infiniband-diags' node name map.
Result<NodeNames> parse_node_name_map(std::string_view text);

// Gives each node its name from the map, or else its description. Nodes that would share a name get
// their GUID too.
void name_nodes(Subnet& subnet, const NodeNames& names);

// Whether it is what the firmware says until somebody sets a description.
bool is_factory_description(std::string_view description);
// Gives "leaf01" for a managed switch's "MF0;leaf01:MQM8700/U1", and any other text unchanged.
std::string_view plain_switch_name(std::string_view description);

// rdma-ndd describes an adapter as "gpu017 mlx5_0".
struct AdapterName {
  std::string host;    // without its domain; empty if the description names none
  std::string device;  // may be empty
};
AdapterName parse_adapter_name(std::string_view description);
AdapterName adapter_name_of(const SubnetNode& node);

}  // namespace ibmedic::sweep
