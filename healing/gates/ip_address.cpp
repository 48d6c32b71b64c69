// inet_pton() needs the system's socket headers, which only host/ may include.
#include "healing/gates/ip_address.h"

#include <fmt/core.h>

#include "model/network.h"

namespace ibmedic {
namespace {

// Turns "fd00:9" into "fd000009".
std::optional<std::string> digits_of_groups(std::string_view groups) {
  std::string digits;
  if (groups.empty()) return digits;
  for (const std::string_view group : split(groups, ':')) {
    if (const auto ipv4 = parse_ipv4(group)) {
      digits += fmt::format("{:08x}", *ipv4);
    } else if (group.empty() || group.size() > 4) {
      return std::nullopt;
    } else {
      digits += fmt::format("{:0>4}", to_lower(group));
    }
  }
  return digits;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (const auto ipv4 = parse_ipv4(text)) return from_hex(fmt::format("{:08x}", *ipv4));
  text = text.substr(0, text.find('%'));
  const auto gap = text.find("::");
  const bool has_gap = gap != std::string_view::npos;
  const auto head = digits_of_groups(text.substr(0, gap));
  const auto tail = digits_of_groups(has_gap ? text.substr(gap + 2) : "");
  if (!head || !tail) return std::nullopt;
  const std::size_t given = head->size() + tail->size();
  if (has_gap ? given >= 32 : given != 32) return std::nullopt;
  const std::string digits = *head + std::string(32 - given, '0') + *tail;
  return from_hex(digits.starts_with("00000000000000000000ffff") ? digits.substr(24) : digits);
}

std::optional<IpAddress> IpAddress::from_hex(std::string_view digits) {
  if (digits.size() != 8 && digits.size() != 32) return std::nullopt;
  IpAddress address{.is_ipv6 = digits.size() == 32};
  for (std::size_t index = 0; index < digits.size() / 2; ++index) {
    const auto byte = parse_hex(digits.substr(2 * index, 2));
    if (!byte) return std::nullopt;
    address.bytes[index] = static_cast<std::uint8_t>(*byte);
  }
  return address;
}

IpAddress IpAddress::network(unsigned prefix_length) const {
  IpAddress masked = *this;
  for (std::uint8_t& byte : masked.bytes) {
    const unsigned kept = std::min(prefix_length, 8U);
    byte &= static_cast<std::uint8_t>(0xff00U >> kept);
    prefix_length -= kept;
  }
  return masked;
}

}  // namespace ibmedic
