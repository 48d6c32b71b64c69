#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/rdma.h"

namespace ibmedic {

struct Address {
  std::string ip;  // empty when only the network is known
  unsigned prefix_length = 0;

  bool is_ipv6() const { return has_text(ip, ":"); }
  bool is_link_local() const { return ip.starts_with("fe80:"); }
  std::string text() const { return ip + "/" + std::to_string(prefix_length); }
};

// Netlink names an interface by its index, and /proc by its name.
struct AssignedAddress {
  unsigned interface_index = 0;
  std::string interface_name;
  Address address;
};
using AssignedAddresses = std::vector<AssignedAddress>;

Reading<std::vector<Address>> addresses_of(const Reading<AssignedAddresses>& all,
                                           std::string_view name, const Reading<unsigned>& index);

// Returns the address as a number, with its first byte as the most significant.
std::optional<std::uint32_t> parse_ipv4(std::string_view text);
bool same_network(std::uint32_t one, std::uint32_t other, unsigned prefix_length);

inline bool is_on_azure_rdma_network(const Address& address) {
  return address.ip.starts_with("172.16.");
}

struct IpoibInterface {
  std::string name;
  Reading<unsigned> index;
  // The parent's index for a child interface, and the interface's own index otherwise.
  Reading<unsigned> parent_index;
  Reading<std::string> port_guid;
  // The port that carries the interface. The device's name is empty when no port was found.
  std::string device;
  unsigned port = 0;
  Reading<std::string> parent;  // absent unless this is a child interface
  // A bond over IPoIB looks like its active member, but has no mode and holds the addresses.
  bool is_bond = false;
  bool is_bond_member = false;
  Reading<std::string> operational_state;
  Reading<bool> administratively_up;
  Reading<std::uint64_t> carrier_changes;
  Reading<std::string> mode;
  Reading<unsigned> mtu;
  Reading<unsigned> pkey;
  Reading<std::vector<Address>> addresses;
  Reading<Counters> statistics;
  bool stuck = false;  // a read has not returned, and only the name is known

  // The result is absent when the kernel's state is "unknown", which is neither up nor down.
  Reading<bool> up() const {
    if (!operational_state) return operational_state.error();
    if (*operational_state == "unknown") return {};
    return *operational_state == "up";
  }
};

}  // namespace ibmedic
