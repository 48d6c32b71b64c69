#include <arpa/inet.h>
#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <cstring>
#include <map>
#include <vector>

#include "host/kernel.h"
#include "host/linux/descriptor.h"
#include "host/linux/netlink.h"

namespace ibmedic {
namespace {

struct DumpedRoute {
  unsigned table = 0;
  unsigned char network[sizeof(in6_addr)]{};
  std::vector<unsigned> interfaces;
};

void add_next_hops(const nlattr* multipath, DumpedRoute& route) {
  const auto* bytes = static_cast<const char*>(mnl_attr_get_payload(multipath));
  const std::size_t size = mnl_attr_get_payload_len(multipath);
  rtnexthop hop{};
  for (std::size_t offset = 0; offset + sizeof hop <= size; offset += RTNH_ALIGN(hop.rtnh_len)) {
    std::memcpy(&hop, bytes + offset, sizeof hop);
    if (hop.rtnh_len < sizeof hop) return;
    route.interfaces.push_back(static_cast<unsigned>(hop.rtnh_ifindex));
  }
}

int keep_route_attribute(const nlattr* attribute, void* data) {
  auto& route = *static_cast<DumpedRoute*>(data);
  switch (mnl_attr_get_type(attribute)) {
    case RTA_TABLE: route.table = mnl_attr_get_u32(attribute); break;
    case RTA_OIF: route.interfaces.push_back(mnl_attr_get_u32(attribute)); break;
    case RTA_MULTIPATH: add_next_hops(attribute, route); break;
    case RTA_DST:
      std::memcpy(route.network, mnl_attr_get_payload(attribute),
                  std::min<std::size_t>(mnl_attr_get_payload_len(attribute), sizeof route.network));
      break;
    default: break;
  }
  return MNL_CB_OK;
}

Result<std::string> dump_routes() {
  alignas(nlmsghdr) char buffer[64]{};
  nlmsghdr* request = mnl_nlmsg_put_header(buffer);
  request->nlmsg_type = RTM_GETROUTE;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  mnl_nlmsg_put_extra_header(request, sizeof(rtmsg));

  std::string lines;
  Outcome named = done;
  std::map<unsigned, std::string> names{{0, ""}};
  const auto outcome = ask_netlink(NETLINK_ROUTE, *request, [&](const nlmsghdr& message) {
    const auto* header = static_cast<const rtmsg*>(mnl_nlmsg_get_payload(&message));
    if ((header->rtm_type != RTN_UNICAST && header->rtm_type != RTN_LOCAL) ||
        (header->rtm_flags & RTM_F_CLONED) != 0)
      return;
    DumpedRoute route{.table = header->rtm_table};
    mnl_attr_parse(&message, sizeof *header, keep_route_attribute, &route);
    char network[INET6_ADDRSTRLEN];
    // This fails for the other families, such as MPLS.
    if (::inet_ntop(header->rtm_family, route.network, network, sizeof network) == nullptr) return;
    if (route.interfaces.empty()) route.interfaces.push_back(0);
    for (const unsigned index : route.interfaces) {
      const auto [name, is_new] = names.try_emplace(index, IF_NAMESIZE, '\0');
      if (is_new && ::if_indextoname(index, name->second.data()) == nullptr)
        named = system_error("netlink: the interface of a route");
      lines += fmt::format("{} {} {} {}\n", route.table, network, header->rtm_dst_len,
                           name->second.c_str());
    }
  });
  if (!outcome || !named) return failure((outcome ? named : outcome).error().message);
  return lines;
}

}  // namespace

Result<std::string> read_network_routes() {
  // A dump fails if a route or an interface changes meanwhile, as when a pod starts.
  auto routes = dump_routes();
  for (int retries = 2; !routes && retries > 0; --retries) routes = dump_routes();
  return routes;
}

}  // namespace ibmedic
