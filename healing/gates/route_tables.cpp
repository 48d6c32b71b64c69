// Netlink gives every table, but only in this process's network namespace. From another, the node's
// routes are in /proc, which has only the main table of IPv4.
#include "healing/gates/route_tables.h"

#include <bit>

#include "healing/gates/proof.h"
#include "host/kernel.h"

namespace ibmedic {
namespace {

constexpr std::size_t route_file_limit = 64 * mebibyte;

using RouteFields = std::vector<std::string_view>;
// The result is absent for a line that leads nowhere.
using RouteParser = Result<NodeRoute> (*)(const RouteFields& fields);

Result<NodeRoute> make_route(const Result<std::uint64_t>& table,
                             const std::optional<IpAddress>& network,
                             const Result<std::uint64_t>& length, std::string_view interface) {
  if (!table || !network || !length || *length > (network->is_ipv6 ? 128U : 32U))
    return invalid("");
  return NodeRoute{*table, network->network(*length), static_cast<unsigned>(*length),
                   std::string(interface)};
}

Result<NodeRoute> parse_netlink_route(const RouteFields& fields) {
  if (fields.size() < 3) return invalid("");
  // A socket with such an address uses the tables of IPv4.
  if (fields[1].starts_with("::ffff:") && has_text(fields[1], ".")) return {};
  return make_route(parse_decimal(fields[0]), IpAddress::parse(fields[1]), parse_decimal(fields[2]),
                    fields.size() > 3 ? fields[3] : "");
}

Result<NodeRoute> parse_ipv4_route(const RouteFields& fields) {
  if (fields[0] == "Iface" || fields[0] == "*") return {};
  if (fields.size() < 8) return invalid("");
  auto network = IpAddress::from_hex(fields[1]);
  const auto mask = parse_hex(fields[7]);
  if (!network || !mask) return invalid("");
  // The bytes of an address are printed as one little-endian number.
  std::reverse(network->bytes.begin(), network->bytes.begin() + 4);
  return make_route(NodeRoute::main_table, network,
                    static_cast<std::uint64_t>(std::popcount(*mask)), fields[0]);
}

Result<NodeRoute> parse_ipv6_route(const RouteFields& fields) {
  if (fields.size() < 9) return invalid("");
  if (fields.size() == 9 || fields[9] == "lo") return {};
  return make_route(NodeRoute::unknown_table, IpAddress::from_hex(fields[0]), parse_hex(fields[1]),
                    fields[9]);
}

Outcome add_routes(const Result<std::string>& text, const std::string& source, RouteParser parse,
                   std::vector<NodeRoute>& routes) {
  if (!text) return text.error();
  for (const std::string_view line : split(*text, '\n')) {
    const RouteFields fields = split_words(line);
    if (fields.empty()) continue;
    auto route = parse(fields);
    if (route.failed()) return invalid(source + ": " + quote(line) + " is no route");
    if (route) routes.push_back(std::move(*route));
  }
  return done;
}

// The trie heads each further table with "Id 100:", but does not name its routes' interfaces.
Outcome check_no_other_table(Host& host) {
  const auto trie = empty_if_absent(host.read("/proc/1/net/fib_trie", route_file_limit));
  if (!trie) return trie.error();
  for (const std::string_view line : split(*trie, '\n')) {
    if (line.starts_with("Id ") && line.ends_with(':'))
      return failure("the routing table " + printable(line.substr(3, line.size() - 4)) +
                     " can be read only in the node's own network namespace");
  }
  return done;
}

Outcome add_routes_of_proc(Host& host, std::vector<NodeRoute>& routes) {
  const std::string ipv4 = "/proc/1/net/route";
  const std::string ipv6 = "/proc/1/net/ipv6_route";
  const auto text = required(host.read(ipv4, route_file_limit), ipv4);
  // The kernel prints a heading even when there is no route, so an empty file is a failed read.
  if (text && trim(*text).empty()) return invalid(ipv4 + ": it is empty");
  Outcome outcome = add_routes(text, ipv4, parse_ipv4_route, routes);
  // The second file is absent on a kernel without IPv6.
  if (outcome)
    outcome = add_routes(empty_if_absent(host.read(ipv6, route_file_limit)), ipv6, parse_ipv6_route,
                         routes);
  return outcome ? check_no_other_table(host) : outcome;
}

}  // namespace

Result<std::vector<NodeRoute>> read_route_tables(Host& host) {
  std::vector<NodeRoute> routes;
  Outcome outcome = add_routes(empty_if_absent(host.ask_kernel("routes", read_network_routes)),
                               "netlink", parse_netlink_route, routes);
  // A namespace with nothing but a loopback may be a sandbox's, which still shows the node's sysfs.
  const auto is_loopback = [](const NodeRoute& route) { return route.interface == "lo"; };
  if (outcome && std::all_of(routes.begin(), routes.end(), is_loopback))
    outcome = add_routes_of_proc(host, routes);
  if (!outcome) return outcome.error();
  return routes;
}

}  // namespace ibmedic
