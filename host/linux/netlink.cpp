#include "host/linux/netlink.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <memory>
#include <vector>

#include "host/kernel.h"
#include "host/linux/descriptor.h"

namespace ibmedic {
namespace {

using MessageHandler = std::function<void(const nlmsghdr&)>;

int forward(const nlmsghdr* message, void* handler) {
  (*static_cast<MessageHandler*>(handler))(*message);
  return MNL_CB_OK;
}

// A dump that fails says so only in the message that ends it, where libmnl does not look.
int error_of_dump(const char* buffer, int size) {
  for (const auto* message = reinterpret_cast<const nlmsghdr*>(buffer); mnl_nlmsg_ok(message, size);
       message = mnl_nlmsg_next(message, &size)) {
    if (message->nlmsg_type == NLMSG_DONE && mnl_nlmsg_get_payload_len(message) >= sizeof(int))
      return -*static_cast<const int*>(mnl_nlmsg_get_payload(message));
  }
  return 0;
}

// On a point-to-point link IFA_ADDRESS is the address of the far end, and IFA_LOCAL is our own.
int keep_local_address(const nlattr* attribute, void* found) {
  auto& address = *static_cast<const nlattr**>(found);
  const int type = mnl_attr_get_type(attribute);
  if (type == IFA_LOCAL || (type == IFA_ADDRESS && address == nullptr)) address = attribute;
  return MNL_CB_OK;
}

struct WantedAttribute {
  int type = 0;
  const nlattr* found = nullptr;
};

int keep_wanted(const nlattr* attribute, void* data) {
  auto& wanted = *static_cast<WantedAttribute*>(data);
  if (mnl_attr_get_type(attribute) == wanted.type) wanted.found = attribute;
  return MNL_CB_OK;
}

const nlattr* nested_in(const nlattr* parent, int type) {
  WantedAttribute wanted{type};
  if (parent != nullptr) mnl_attr_parse_nested(parent, keep_wanted, &wanted);
  return wanted.found;
}

}  // namespace

Outcome ask_netlink(int bus, nlmsghdr& request, MessageHandler on_message) {
  const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(
      mnl_socket_open2(bus, SOCK_CLOEXEC), mnl_socket_close);
  const timeval patience{.tv_sec = 2, .tv_usec = 0};
  request.nlmsg_seq = 1;
  if (!socket || mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID) < 0 ||
      ::setsockopt(mnl_socket_get_fd(socket.get()), SOL_SOCKET, SO_RCVTIMEO, &patience,
                   sizeof patience) < 0 ||
      mnl_socket_sendto(socket.get(), &request, request.nlmsg_len) < 0) {
    return system_error("netlink");
  }
  const bool is_dump = (request.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
  std::vector<char> buffer(32768);
  for (;;) {
    const ssize_t size = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
    if (size < 0) return system_error("netlink");
    const int step = mnl_cb_run(buffer.data(), static_cast<std::size_t>(size), request.nlmsg_seq,
                                mnl_socket_get_portid(socket.get()), forward, &on_message);
    if (step == MNL_CB_ERROR) return system_error("netlink");
    if (const int error = error_of_dump(buffer.data(), static_cast<int>(size)); error > 0)
      return system_error("netlink", error);
    if (step == MNL_CB_STOP || !is_dump) return done;
  }
}

Result<std::string> read_network_addresses() {
  alignas(nlmsghdr) char buffer[64]{};
  nlmsghdr* request = mnl_nlmsg_put_header(buffer);
  request->nlmsg_type = RTM_GETADDR;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  mnl_nlmsg_put_extra_header(request, sizeof(ifaddrmsg));

  Strings addresses;
  const auto outcome = ask_netlink(NETLINK_ROUTE, *request, [&](const nlmsghdr& message) {
    const auto* header = static_cast<const ifaddrmsg*>(mnl_nlmsg_get_payload(&message));
    const nlattr* address = nullptr;
    mnl_attr_parse(&message, sizeof *header, keep_local_address, &address);
    char text[INET6_ADDRSTRLEN];
    if (address != nullptr && ::inet_ntop(header->ifa_family, mnl_attr_get_payload(address), text,
                                          sizeof text) != nullptr) {
      addresses.push_back(fmt::format("{} {}/{}", header->ifa_index, text, header->ifa_prefixlen));
    }
  });
  if (!outcome) return failure(outcome.error().message);
  return join(addresses, "\n");
}

Result<std::string> read_ipoib_mode(unsigned index, const std::string& name) {
  // A container can see the host's sysfs, whose interfaces are not those of its own namespace.
  if (index == 0 || ::if_nametoindex(name.c_str()) != index) return {};
  alignas(nlmsghdr) char buffer[64]{};
  nlmsghdr* request = mnl_nlmsg_put_header(buffer);
  request->nlmsg_type = RTM_GETLINK;
  request->nlmsg_flags = NLM_F_REQUEST;
  static_cast<ifinfomsg*>(mnl_nlmsg_put_extra_header(request, sizeof(ifinfomsg)))->ifi_index =
      static_cast<int>(index);

  Result<std::string> mode;
  const auto outcome = ask_netlink(NETLINK_ROUTE, *request, [&](const nlmsghdr& message) {
    WantedAttribute info{IFLA_LINKINFO};
    mnl_attr_parse(&message, sizeof(ifinfomsg), keep_wanted, &info);
    const nlattr* kind = nested_in(info.found, IFLA_INFO_KIND);
    if (kind == nullptr || std::string_view(mnl_attr_get_str(kind)) != "ipoib") return;
    if (const nlattr* value = nested_in(nested_in(info.found, IFLA_INFO_DATA), IFLA_IPOIB_MODE))
      mode =
          std::string(mnl_attr_get_u16(value) == IPOIB_MODE_CONNECTED ? "connected" : "datagram");
  });
  return outcome ? mode : failure(outcome.error().message);
}

}  // namespace ibmedic
