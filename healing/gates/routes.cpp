#include "healing/gates/routes.h"

#include <fmt/core.h>

#include "healing/gates/sysfs.h"

namespace ibmedic {

RoutesOverCards::RoutesOverCards(Host& host)
    : interfaces_(host),
      routes_(check_sysfs(host).then([&](auto /*done*/) { return read_route_tables(host); })) {
  if (!routes_) return;
  for (std::size_t index = 0; index < routes_->size(); ++index) {
    const NodeRoute& route = (*routes_)[index];
    prefix_lengths_.insert(route.prefix_length);
    by_prefix_.emplace(Prefix(route.prefix_length, route.network), index);
  }
}

Result<std::string> RoutesOverCards::through(const std::string& interface) {
  const auto is_over_card = interfaces_.includes(interface);
  if (!is_over_card) return is_over_card.error();
  return *is_over_card ? printable(interface) : "";
}

Result<std::string> RoutesOverCards::over_card(const NodeRoute& route) {
  if (route.interface.empty())
    return failure(
        "the kernel does not name a route's interface; it would with "
        "net.ipv4.nexthop_compat_mode=1");
  auto interface = through(route.interface);
  if (!interface || interface->empty() || route.table == NodeRoute::main_table ||
      route.table == NodeRoute::local_table || route.table == NodeRoute::unknown_table)
    return interface;
  return fmt::format("{} in table {}", *interface, route.table);
}

Result<std::string> RoutesOverCards::first_over_card(bool (*matters)(const NodeRoute& route)) {
  if (!routes_) return routes_.error();
  for (const NodeRoute& route : *routes_) {
    if (!matters(route)) continue;
    if (auto interface = over_card(route); !interface.is("")) return interface;
  }
  return std::string();
}

Result<std::string> RoutesOverCards::default_route() {
  // Software that must leave the default route in place overrides it with 0.0.0.0/1 and
  // 128.0.0.0/1, so those count as well. So does 2000::/3, which is all of global IPv6.
  return first_over_card([](const NodeRoute& route) {
    return route.prefix_length <= (route.network.is_ipv6 ? 3U : 1U);
  });
}

// In each table only the longest prefix counts.
Result<std::string> RoutesOverCards::best_routes_to(const IpAddress& server) {
  std::map<std::uint64_t, unsigned> longest;
  for (const unsigned length : prefix_lengths_) {
    const auto [first, last] = by_prefix_.equal_range({length, server.network(length)});
    for (auto match = first; match != last; ++match) {
      const NodeRoute& route = (*routes_)[match->second];
      if (route.table != NodeRoute::unknown_table &&
          longest.try_emplace(route.table, length).first->second > length)
        continue;
      if (auto interface = over_card(route); !interface.is("")) return interface;
    }
  }
  return std::string();
}

Result<std::string> RoutesOverCards::route_to(const std::vector<IpAddress>& servers) {
  if (!routes_) return routes_.error();
  if (servers.empty()) {
    // Every interface that is up has these two kinds of route, whether it is used or not.
    const auto is_configured = [](const NodeRoute& route) {
      return !route.network.is_link_local() && !route.network.is_multicast();
    };
    return any_route_ ? *any_route_ : any_route_.emplace(first_over_card(is_configured));
  }
  for (const IpAddress& server : servers) {
    const auto [known, is_new] = by_server_.try_emplace(server);
    if (is_new) known->second = best_routes_to(server);
    if (!known->second.is("")) return known->second;
  }
  return std::string();
}

}  // namespace ibmedic
