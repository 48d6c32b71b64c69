// Netlink would give the routes of this process's namespace, while a gate must read the node's
// through Host.
#include "healing/gates/routes.h"

#include <bit>

namespace ibmedic {
namespace {

constexpr std::size_t table_limit = 64 * mebibyte;
constexpr int deepest_stack = 8;

}  // namespace

RoutesOverCards::RoutesOverCards(Host& host, const Snapshot& snapshot)
    : host_(host), routes_(read_routes()) {
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.driver && device.pci_address) drivers_.push_back(*device.driver);
  }
}

Result<std::vector<RoutesOverCards::Route>> RoutesOverCards::read_routes() {
  const std::string path = "/proc/1/net/route";
  const auto ipv4 = host_.read(path, table_limit);
  if (ipv4.failed()) return ipv4.error();
  // The kernel prints a heading even when there is no route, so an empty file is a failed read.
  if (ipv4 && trim(*ipv4).empty()) return invalid(path + ": it is empty");
  const auto ipv6 = host_.read("/proc/1/net/ipv6_route", table_limit);
  if (ipv6.failed()) return ipv6.error();

  std::vector<Route> routes;
  for (const std::string_view line : split(ipv4.or_empty(), '\n')) {
    const auto fields = split_words(line);
    if (fields.empty() || fields[0] == "Iface") continue;
    if (fields.size() < 8 || !parse_hex(fields[1]) || !parse_hex(fields[7]))
      return invalid(path + ": " + quote(line) + " is no route");
    // The bytes of an address are printed as one little-endian number.
    routes.push_back({std::string(fields[0]), false, __builtin_bswap32(*parse_hex(fields[1])),
                      static_cast<unsigned>(std::popcount(*parse_hex(fields[7])))});
  }
  for (const std::string_view line : split(ipv6.or_empty(), '\n')) {
    const auto fields = split_words(line);
    if (fields.size() == 10 && !fields[0].starts_with("fe80") && !fields[0].starts_with("ff"))
      routes.push_back({std::string(fields[9]), true, 0,
                        static_cast<unsigned>(parse_hex(fields[1]).value_or(0))});
  }
  return routes;
}

Result<bool> RoutesOverCards::is_over_card(const std::string& interface, int depth) {
  const std::string path = "/sys/class/net/" + interface;
  const auto type = host_.read(path + "/type");
  if (type.failed()) return type.error();
  const auto link = host_.read_link(path + "/device/driver");
  if (link.failed()) return link.error();
  const std::string_view driver = base_name(link.or_empty());
  if (trim(type.or_empty()) == "32" || contains(drivers_, driver)) return true;
  // Azure's synthetic interface carries the traffic itself while its virtual function is gone.
  if (driver == "hv_netvsc") return false;
  if (depth == deepest_stack) return invalid(path + ": too many interfaces lie under it");

  const auto entries = host_.list(path);
  if (entries.failed()) return entries.error();
  const std::string slaves = host_.read(path + "/bonding/slaves").or_empty();
  std::vector<std::string_view> lower = split_words(slaves);
  for (const std::string_view entry : entries.or_empty()) {
    if (entry.starts_with("lower_")) lower.push_back(entry.substr(6));
  }
  for (const std::string_view name : lower) {
    if (auto over = is_over_card(std::string(name), depth + 1); !over.is(false)) return over;
  }
  return false;
}

Result<std::string> RoutesOverCards::first_over_card(
    const std::function<bool(const Route&)>& matters) {
  if (!routes_) return routes_.error();
  Strings cleared;
  for (const Route& route : *routes_) {
    if (!matters(route) || contains(cleared, route.interface)) continue;
    const auto over = is_over_card(route.interface, 0);
    if (!over) return over.error();
    if (*over) return printable(route.interface);
    cleared.push_back(route.interface);
  }
  return std::string();
}

Result<std::string> RoutesOverCards::default_route() {
  // Software that must leave the default route in place overrides it with 0.0.0.0/1 and
  // 128.0.0.0/1, so those count as well.
  return first_over_card([](const Route& route) { return route.prefix_length <= 1; });
}

Result<std::string> RoutesOverCards::route_of(const Mount& mount) {
  const auto servers = mount.servers();
  const auto leads_to = [](const Route& route, std::uint32_t server) {
    return !route.is_ipv6 && same_network(server, route.network, route.prefix_length);
  };
  return first_over_card([&](const Route& route) {
    return servers.empty() ||
           std::any_of(servers.begin(), servers.end(), [&](std::uint32_t server) {
             return leads_to(route, server) &&
                    std::none_of(routes_->begin(), routes_->end(), [&](const Route& other) {
                      return other.prefix_length > route.prefix_length && leads_to(other, server);
                    });
           });
  });
}

}  // namespace ibmedic
