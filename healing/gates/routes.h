#pragma once

#include <set>

#include "healing/gates/interfaces.h"
#include "healing/gates/route_tables.h"

namespace ibmedic {

// Finds the routes that a driver reload would cut. Each method says where such a route leads, as
// "ib0" or "ib0 in table 100", or returns an empty text if there is none. The rules that choose a
// table can depend on a socket's address or mark, so every table counts.
class RoutesOverCards {
 public:
  explicit RoutesOverCards(Host& host);

  Result<std::string> default_route();
  // If no server is known, any route may be the one.
  Result<std::string> route_to(const std::vector<IpAddress>& servers);
  // For a connection that is bound to an interface.
  Result<std::string> through(const std::string& interface);

 private:
  using Prefix = std::pair<unsigned, IpAddress>;

  Result<std::string> over_card(const NodeRoute& route);
  Result<std::string> first_over_card(bool (*matters)(const NodeRoute& route));
  Result<std::string> best_routes_to(const IpAddress& server);

  InterfacesOverCards interfaces_;
  Result<std::vector<NodeRoute>> routes_;
  std::set<unsigned, std::greater<>> prefix_lengths_;
  std::multimap<Prefix, std::size_t> by_prefix_;
  std::map<IpAddress, Result<std::string>> by_server_;
  std::optional<Result<std::string>> any_route_;
};

}  // namespace ibmedic
