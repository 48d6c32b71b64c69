#include "collectors/readiness/acs.h"

#include <fmt/core.h>

#include <bitset>

#include "base/stored.h"
#include "model/pci.h"

namespace ibmedic {

// What the privileged read says of one bridge. If neither member is set, the bridge has no ACS.
struct AcsAnswer {
  std::optional<unsigned> control;
  std::string problem;
};

void describe(Fields& fields, AcsAnswer& answer) {
  fields("control", answer.control);
  fields("problem", answer.problem);
}

namespace {

constexpr unsigned public_config_size = 64;
constexpr unsigned first_extended_capability = 0x100;
constexpr unsigned config_space_size = 0x1000;
constexpr unsigned acs_capability = 0x000d;

Reading<std::uint32_t> read_config_word(OpenFile& config, unsigned offset) {
  const auto bytes = config.read_at(offset, 4);
  if (!bytes) return failure(bytes.error().message);
  if (bytes->size() < 4) return invalid(fmt::format("it is cut short before {:#x}", offset + 4));
  std::uint32_t word = 0;
  for (std::size_t at = 4; at-- > 0;) word = word << 8 | static_cast<unsigned char>((*bytes)[at]);
  if (word == 0xffff'ffff) return invalid(fmt::format("it is all ones at {:#x}", offset));
  return word;
}

AcsAnswer ask_bridge(Host& host, const std::string& address) {
  AcsAnswer answer;
  const auto read = host.extract("/sys/bus/pci/devices/" + address + "/config",
                                 [&](OpenFile& config) -> Result<std::string> {
                                   const auto control = find_acs_control(config);
                                   if (control.failed()) return control.error();
                                   if (control) answer.control = *control;
                                   return std::string();
                                 });
  if (!read) answer.problem = printable(read.error().message, 256);
  return answer;
}

}  // namespace

Reading<unsigned> find_acs_control(OpenFile& config) {
  if (const auto ids = read_config_word(config, 0); !ids) return ids.error();
  if (config.read_at(public_config_size, 4).is(""))
    return Error{Cause::denied, "it ends at 64 bytes; the rest needs root with CAP_SYS_ADMIN"};
  std::bitset<config_space_size> visited;
  for (unsigned offset = first_extended_capability; offset != 0;) {
    if (offset < first_extended_capability)
      return invalid(fmt::format("its list of capabilities leads to {:#x}", offset));
    if (visited[offset]) return invalid("its list of capabilities loops");
    visited[offset] = true;
    const auto header = read_config_word(config, offset);
    if (!header) return header.error();
    if ((*header & 0xffff) == acs_capability) {
      if (offset + 8 > config_space_size) return invalid("its ACS capability lies past its end");
      const auto registers = read_config_word(config, offset + 4);
      if (!registers) return registers.error();
      return static_cast<unsigned>(*registers >> 16);
    }
    // The two lowest bits of the offset are reserved.
    offset = *header >> 20 & 0xffc;
  }
  return {};
}

Result<std::string> read_acs_of_bridges(Host& host, const ReadArguments& bridges) {
  std::map<std::string, AcsAnswer> answers;
  for (std::size_t at = 0; at + 1 < bridges.size(); at += 2) {
    const std::uint32_t place = bridges[at + 1];
    const std::string address = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bridges[at],
                                            place >> 16 & 0xff, place >> 8 & 0xff, place & 0xf);
    answers[address] = ask_bridge(host, address);
  }
  return stored::print(answers);
}

std::map<std::string, Reading<unsigned>> find_acs_of_bridges(Host& host, const Strings& addresses) {
  if (addresses.empty()) return {};
  ReadArguments bridges;
  for (const std::string& address : addresses) {
    if (!is_pci_address(address)) continue;
    const auto number = [&](std::size_t from, std::size_t size) {
      return static_cast<std::uint32_t>(parse_hex(address.substr(from, size)).value_or(0));
    };
    const std::size_t end = address.find(':');
    bridges.push_back(number(0, end));
    bridges.push_back(number(end + 1, 2) << 16 | number(end + 4, 2) << 8 | number(end + 7, 1));
  }
  const auto ask = [&] {
    return read_with_privilege(host.off_the_record(), read_acs_of_bridges, bridges);
  };
  const auto answers = host.ask("acs", ask).then(stored::parse<std::map<std::string, AcsAnswer>>);

  std::map<std::string, Reading<unsigned>> controls;
  for (const std::string& address : addresses) {
    const auto found = answers.or_empty().find(address);
    Reading<unsigned>& control = controls[address];
    if (found == answers.or_empty().end()) {
      control = failure(answers.failed() ? answers.error().message : address + " was not asked");
    } else if (!found->second.problem.empty()) {
      control = failure(found->second.problem);
    } else if (found->second.control) {
      control = *found->second.control & 0xffff;
    }
  }
  return controls;
}

}  // namespace ibmedic
