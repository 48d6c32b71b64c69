#pragma once

#include "healing/gates/ip_address.h"
#include "host/host.h"

namespace ibmedic {

// One next hop of a route.
struct NodeRoute {
  static constexpr std::uint64_t unknown_table = 0;
  static constexpr std::uint64_t main_table = 254;
  static constexpr std::uint64_t local_table = 255;

  std::uint64_t table = main_table;
  IpAddress network;
  unsigned prefix_length = 0;
  std::string interface;  // empty if the kernel does not say
};

// Reads the routes of every table. It fails if there is a table that cannot be read from here.
Result<std::vector<NodeRoute>> read_route_tables(Host& host);

}  // namespace ibmedic
