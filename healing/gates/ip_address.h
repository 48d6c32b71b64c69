#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

namespace ibmedic {

struct IpAddress {
  bool is_ipv6 = false;
  // An IPv4 address takes the first four.
  std::array<std::uint8_t, 16> bytes{};

  // Reads "10.0.0.9", "fd00::9" or "fe80::9%ib0". "::ffff:10.0.0.9" is an IPv4 address.
  static std::optional<IpAddress> parse(std::string_view text);
  // Reads 8 or 32 hexadecimal digits.
  static std::optional<IpAddress> from_hex(std::string_view digits);

  IpAddress network(unsigned prefix_length) const;
  bool is_link_local() const { return is_ipv6 && bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }
  bool is_multicast() const { return is_ipv6 && bytes[0] == 0xff; }

  bool operator==(const IpAddress&) const = default;
  bool operator<(const IpAddress& other) const {
    return std::tie(is_ipv6, bytes) < std::tie(other.is_ipv6, other.bytes);
  }
};

}  // namespace ibmedic
