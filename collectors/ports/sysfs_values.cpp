#include "collectors/ports/sysfs_values.h"

#include <fmt/core.h>

#include <limits>

namespace ibmedic {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

Reading<unsigned> narrowed(const Result<std::uint64_t>& number) {
  if (!number) return number.error();
  if (*number > std::numeric_limits<std::uint32_t>::max())
    return invalid(fmt::format("{} is too large", *number));
  return static_cast<unsigned>(*number);
}

// The word after the colon varies between kernels; the number does not.
template <class State>
Reading<State> parse_state(std::string_view text) {
  const auto number = parse_decimal(text.substr(0, text.find(':')));
  if (number.value_or(256) > 255) return invalid(quote(trim(text)) + " is not a state");
  return static_cast<State>(*number);
}

// Returns the digits of colon-separated hex, or an empty string for any other text.
std::string digits_of(std::string_view text) {
  std::string digits = to_lower(trim(text));
  std::erase(digits, ':');
  return digits.find_first_not_of(hex_digits) == std::string::npos ? digits : std::string();
}

}  // namespace

Reading<PortState> parse_port_state(std::string_view text) { return parse_state<PortState>(text); }

Reading<PhysicalState> parse_physical_state(std::string_view text) {
  return parse_state<PhysicalState>(text);
}

Reading<Rate> parse_rate(std::string_view text) {
  const auto words = split_words(text);
  const double gbps =
      words.size() >= 2 && words[1] == "Gb/sec" ? parse_real(words[0]).value_or(-1) : -1;
  if (gbps < 0 || gbps > 1e6) return invalid(quote(trim(text)) + " is not a rate");
  Rate rate{.gbps = gbps};
  if (words.size() >= 3 && words[2].starts_with('(')) {
    const auto lanes = parse_decimal(words[2].substr(1, words[2].find('X') - 1)).value_or(0);
    if (lanes <= 64) rate.lanes = static_cast<int>(lanes);
    // Old kernels give SDR no name.
    rate.speed = words.size() >= 4 ? printable(words[3].substr(0, words[3].find(')')), 16) : "SDR";
  }
  return rate;
}

Reading<std::string> parse_link_layer(std::string_view text) {
  text = trim(text);
  if (text == infiniband_layer || text == ethernet_layer || text == unknown_layer)
    return std::string(text);
  return invalid(quote(text) + " is not a link layer");
}

Reading<unsigned> parse_small_decimal(std::string_view text) {
  return narrowed(parse_decimal(text));
}
Reading<unsigned> parse_small_hex(std::string_view text) { return narrowed(parse_hex(text)); }

Reading<std::string> parse_guid(std::string_view text) {
  const std::string digits = digits_of(text);
  if (digits.size() < 16) return invalid(quote(trim(text)) + " holds no GUID");
  const std::string_view guid = std::string_view(digits).substr(digits.size() - 16);
  if (guid.find_first_not_of('0') == std::string_view::npos)
    return Error{Cause::absent, "no GUID is set"};
  return fmt::format("{}:{}:{}:{}", guid.substr(0, 4), guid.substr(4, 4), guid.substr(8, 4),
                     guid.substr(12));
}

Reading<Gid> parse_gid(std::string_view text) {
  const std::string digits = digits_of(text);
  Gid gid{};
  if (digits.size() != 2 * gid.size()) return invalid(quote(trim(text)) + " is not a GID");
  for (std::size_t index = 0; index < gid.size(); ++index)
    gid[index] = static_cast<std::uint8_t>(*parse_hex(digits.substr(2 * index, 2)));
  return gid;
}

Reading<unsigned> parse_broadcast_pkey(std::string_view text) {
  const std::string digits = digits_of(text);
  if (digits.size() != 40) return invalid(quote(trim(text)) + " is not an IPoIB address");
  return parse_small_hex(std::string_view(digits).substr(16, 4));
}

}  // namespace ibmedic
