#include "model/network.h"

namespace ibmedic {

Reading<std::vector<Address>> addresses_of(const Reading<AssignedAddresses>& all,
                                           std::string_view name, const Reading<unsigned>& index) {
  if (!all) return all.error();
  std::vector<Address> addresses;
  for (const AssignedAddress& assigned : *all) {
    if (assigned.interface_name.empty() && !index) return index.error();
    if (assigned.interface_name == name || index.is(assigned.interface_index)) {
      addresses.push_back(assigned.address);
    }
  }
  return addresses;
}

// inet_pton() needs the system's socket headers, which only host/ may include.
std::optional<std::uint32_t> parse_ipv4(std::string_view text) {
  const auto parts = split(text, '.');
  if (parts.size() != 4) return std::nullopt;
  std::uint32_t address = 0;
  for (const std::string_view part : parts) {
    const std::uint64_t byte = parse_decimal(part).value_or(256);
    if (!all_digits(part) || byte > 255) return std::nullopt;
    address = address << 8 | static_cast<std::uint32_t>(byte);
  }
  return address;
}

bool same_network(std::uint32_t one, std::uint32_t other, unsigned prefix_length) {
  return prefix_length == 0 || (one ^ other) >> (32 - std::min(prefix_length, 32U)) == 0;
}

}  // namespace ibmedic
