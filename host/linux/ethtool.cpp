#include "host/net/ethtool.h"

#include <libmnl/libmnl.h>
#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <cstring>

#include "host/linux/descriptor.h"
#include "host/linux/netlink.h"

namespace ibmedic {
namespace {

// The kernel writes as many statistics as the driver has at that moment, whatever size it is told.
// So the room is ample, costs only the pages that are written, and ends in pages that give EFAULT.
class EthtoolRoom {
 public:
  static constexpr std::size_t entry_limit = 65536;

  EthtoolRoom()
      : start_(::mmap(nullptr, size + fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    is_usable_ = start_ != MAP_FAILED && ::mprotect(start_, size, PROT_READ | PROT_WRITE) == 0;
  }
  EthtoolRoom(const EthtoolRoom&) = delete;
  EthtoolRoom& operator=(const EthtoolRoom&) = delete;
  ~EthtoolRoom() {
    if (start_ != MAP_FAILED) ::munmap(start_, size + fence);
  }

  template <class Command>
  Command* as() const {
    return is_usable_ ? static_cast<Command*>(start_) : nullptr;
  }

 private:
  static constexpr std::size_t fence = 65536;
  static constexpr std::size_t size = entry_limit * ETH_GSTRING_LEN + fence;

  void* start_;
  bool is_usable_ = false;
};

Outcome call_ethtool(const Descriptor& socket, const std::string& name, void* command) {
  ifreq request{};
  name.copy(request.ifr_name, sizeof request.ifr_name - 1);
  request.ifr_data = static_cast<char*>(command);
  if (::ioctl(socket.get(), SIOCETHTOOL, &request) == 0) return done;
  if (errno == EOPNOTSUPP) return Error{Cause::absent, name + " has no statistics"};
  return failure(system_error("the statistics of " + name).message);
}

// From linux/ethtool_netlink.h, which older systems lack.
namespace ethtool_netlink {
constexpr std::uint8_t get_module_eeprom = 31;
constexpr std::uint16_t device_index = 1;
enum : std::uint16_t { header = 1, offset, length, page, bank, i2c_address, data };
}  // namespace ethtool_netlink

nlmsghdr* begin_generic_request(char* buffer, std::uint16_t family, std::uint8_t command) {
  nlmsghdr* request = mnl_nlmsg_put_header(buffer);
  request->nlmsg_type = family;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
  auto* header = static_cast<genlmsghdr*>(mnl_nlmsg_put_extra_header(request, sizeof(genlmsghdr)));
  header->cmd = command;
  header->version = 1;
  return request;
}

// Returns the bytes of one attribute of the answer.
Result<std::string> ask_generic_netlink(nlmsghdr& request, std::uint16_t wanted) {
  struct Search {
    std::uint16_t type;
    std::string bytes;
  } search{wanted};
  const auto keep = [](const nlattr* attribute, void* data) -> int {
    auto& own = *static_cast<Search*>(data);
    if (mnl_attr_get_type(attribute) == own.type)
      own.bytes.assign(static_cast<const char*>(mnl_attr_get_payload(attribute)),
                       mnl_attr_get_payload_len(attribute));
    return MNL_CB_OK;
  };
  const Outcome asked = ask_netlink(NETLINK_GENERIC, request, [&](const nlmsghdr& message) {
    mnl_attr_parse(&message, sizeof(genlmsghdr), keep, &search);
  });
  if (asked) return search.bytes;
  const bool is_unsupported = asked.error().message.ends_with(system_error("", EOPNOTSUPP).message);
  return is_unsupported ? Error{Cause::absent, asked.error().message} : asked.error();
}

Result<std::uint16_t> find_ethtool_family() {
  alignas(nlmsghdr) char buffer[64]{};
  nlmsghdr* request = begin_generic_request(buffer, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
  mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, "ethtool");
  const auto bytes = ask_generic_netlink(*request, CTRL_ATTR_FAMILY_ID);
  std::uint16_t family = 0;
  if (!bytes) return bytes.error();
  if (bytes->size() != sizeof family) return invalid("netlink: ethtool's family has no number");
  std::memcpy(&family, bytes->data(), sizeof family);
  return family;
}

}  // namespace

Result<Counts> read_ethtool_statistics(unsigned index, const std::string& name,
                                       std::string_view ending) {
  if (index == 0 || ::if_nametoindex(name.c_str()) != index)
    return Error{Cause::denied, name + " is not in this network namespace"};
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket) return system_error("socket");
  const EthtoolRoom name_room;
  const EthtoolRoom value_room;
  auto* names = name_room.as<ethtool_gstrings>();
  auto* values = value_room.as<ethtool_stats>();
  if (names == nullptr || values == nullptr) return system_error("mmap");

  names->cmd = ETHTOOL_GSTRINGS;
  names->string_set = ETH_SS_STATS;
  if (const Outcome called = call_ethtool(socket, name, names); !called) return called.error();
  std::map<std::size_t, std::string> wanted;
  for (std::size_t at = 0; at < std::min<std::size_t>(names->len, EthtoolRoom::entry_limit); ++at) {
    const auto* start = reinterpret_cast<const char*>(names->data) + at * ETH_GSTRING_LEN;
    const std::string_view text(start, ::strnlen(start, ETH_GSTRING_LEN));
    if (text.ends_with(ending)) wanted[at] = text;
  }
  // The values cost the card a dozen commands, and the names cost it none.
  if (wanted.empty()) return Counts();

  values->cmd = ETHTOOL_GSTATS;
  if (const Outcome called = call_ethtool(socket, name, values); !called) return called.error();
  if (values->n_stats != names->len) return failure("the statistics of " + name + " have changed");
  Counts counts;
  for (const auto& [at, text] : wanted) counts[text] = values->data[at];
  return counts;
}

Result<std::string> read_module_eeprom(unsigned index, const EepromRange& range) {
  const auto family = find_ethtool_family();
  if (!family) return family.error();
  alignas(nlmsghdr) char buffer[128]{};
  nlmsghdr* request = begin_generic_request(buffer, *family, ethtool_netlink::get_module_eeprom);
  nlattr* header = mnl_attr_nest_start(request, ethtool_netlink::header);
  mnl_attr_put_u32(request, ethtool_netlink::device_index, index);
  mnl_attr_nest_end(request, header);
  mnl_attr_put_u32(request, ethtool_netlink::offset, range.offset);
  mnl_attr_put_u32(request, ethtool_netlink::length, range.length);
  mnl_attr_put_u8(request, ethtool_netlink::page, static_cast<std::uint8_t>(range.page));
  mnl_attr_put_u8(request, ethtool_netlink::i2c_address,
                  static_cast<std::uint8_t>(range.i2c_address));
  return ask_generic_netlink(*request, ethtool_netlink::data);
}

}  // namespace ibmedic
