#include "collectors/ports/addresses.h"

#include <fmt/core.h>

#include <bit>
#include <set>

#include "collectors/ports/sysfs_values.h"
#include "host/kernel.h"

namespace ibmedic {
namespace {

AssignedAddresses from_netlink(std::string_view lines) {
  AssignedAddresses addresses;
  for (const std::string_view line : split(lines, '\n')) {
    const auto words = split_words(line);
    const auto parts = split(words.size() == 2 ? words[1] : "", '/');
    if (parts.size() != 2) continue;
    addresses.push_back(
        {.interface_index = parse_small_decimal(words[0]).value_or(0),
         .address = {printable(parts[0]), parse_small_decimal(parts[1]).value_or(0)}});
  }
  return addresses;
}

// In fib_trie an address of this node is a "|-- 10.0.0.4" line, and then "/32 host LOCAL".
Result<std::string> extract_local_addresses(OpenFile& file) {
  std::set<std::string> found;
  std::string leaf;
  const Outcome outcome = file.for_each_line(network_table_limit, [&](std::string_view line) {
    line = trim(line);
    if (line.starts_with("|-- ")) leaf = line.substr(4);
    if (line == "/32 host LOCAL") found.insert(leaf);
  });
  if (!outcome) return outcome.error();
  // Every node has 127.0.0.1, so an empty list means that the file was not understood. It must not
  // be taken to mean that the interfaces have no addresses.
  if (found.empty()) return invalid("it lists no address of this node");
  return join({found.begin(), found.end()}, "\n");
}

// The kernel prints the heading even when there is no route.
Result<std::string> parse_route_table(const std::string& text) {
  return text.starts_with("Iface") ? Result(text) : invalid("line 1: it is no routing table");
}

// /proc prints the bytes of an address as one little-endian number.
std::uint32_t route_number(std::string_view hex) {
  return __builtin_bswap32(parse_small_hex(hex).value_or(0));
}

// No file says which interface has which IPv4 address, but each address brings a route to its
// network on that interface. Where several local addresses lie in one network, the interface is
// given the network without an address.
void add_ipv4(std::string_view locals, std::string_view routes, AssignedAddresses& addresses) {
  std::map<std::uint32_t, std::string_view> own;
  for (const std::string_view local : split_words(locals)) {
    if (const auto ip = parse_ipv4(local)) own.emplace(*ip, local);
  }
  for (const std::string_view line : split(routes, '\n')) {
    const auto fields = split_words(line);
    if (fields.size() < 8 || fields[2] != "00000000" || route_number(fields[7]) == 0) continue;
    const auto prefix = static_cast<unsigned>(std::popcount(route_number(fields[7])));
    const std::uint32_t network = route_number(fields[1]) >> (32 - prefix) << (32 - prefix);
    const auto is_inside = [&](auto entry) {
      return entry != own.end() && same_network(entry->first, network, prefix);
    };
    const auto first = own.lower_bound(network);
    if (!is_inside(first)) continue;
    addresses.push_back(
        {.interface_name = printable(fields[0]),
         .address = {std::string(is_inside(std::next(first)) ? "" : first->second), prefix}});
  }
}

// RFC 5952, as netlink's addresses are printed: the longest run of zero groups becomes "::".
// inet_ntop() needs the system's socket headers, which only host/ may include.
std::string ipv6_text(std::string_view digits) {
  std::string text = ":";
  for (std::size_t at = 0; at < digits.size(); at += 4) {
    text += fmt::format("{:x}:", parse_hex(digits.substr(at, 4)).value_or(0));
  }
  for (std::string run = ":0:0:0:0:0:0:0:0:"; run.size() >= 5; run.erase(0, 2)) {
    if (const auto at = text.find(run); at != std::string::npos) {
      text.replace(at, run.size(), "::");
      break;
    }
  }
  if (!text.ends_with("::")) text.pop_back();
  return text.starts_with("::") ? text : text.substr(1);
}

void add_ipv6(std::string_view table, AssignedAddresses& addresses) {
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split_words(line);
    if (fields.size() != 6 || fields[0].size() != 32) continue;
    addresses.push_back(
        {.interface_name = printable(fields[5]),
         .address = {ipv6_text(fields[0]), parse_small_hex(fields[2]).value_or(0)}});
  }
}

}  // namespace

Reading<AssignedAddresses> read_addresses(Files& files) {
  Host& host = files.host();
  const auto live = files.noted(host.ask_kernel("network addresses", read_network_addresses));
  if (live) return from_netlink(*live);

  const auto locals = files.noted(host.extract("/proc/1/net/fib_trie", extract_local_addresses));
  if (!locals) return locals.error();
  const auto routes = files.parse("/proc/1/net/route", parse_route_table, network_table_limit);
  if (!routes) return routes.error();
  const auto ipv6 = files.noted(host.read("/proc/1/net/if_inet6", network_table_limit));
  if (ipv6.failed()) return ipv6.error();
  AssignedAddresses addresses;
  add_ipv4(*locals, *routes, addresses);
  add_ipv6(ipv6.or_empty(), addresses);
  return addresses;
}

}  // namespace ibmedic
