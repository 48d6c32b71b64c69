// MADs are decoded here, since libibmad may be missing on a broken node and a capture must replay
// without it. A test compares each decoder with libibmad's.
#include "collectors/fabric/mad_attributes.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// Offsets are in bits from the most significant bit of the first byte, as in the specification.
std::uint64_t field(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  const std::size_t step = offset % 8 == 0 && width % 8 == 0 ? 8 : 1;
  for (std::size_t bit = offset; bit < offset + width; bit += step) {
    const auto byte = static_cast<unsigned char>(bit / 8 < bytes.size() ? bytes[bit / 8] : 0);
    value = value << step | (step == 8 ? byte : byte >> (7 - bit % 8) & 1);
  }
  return value;
}

unsigned small(std::string_view bytes, std::size_t offset, std::size_t width) {
  return static_cast<unsigned>(field(bytes, offset, width));
}

std::string guid_at(std::string_view bytes, std::size_t offset) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", field(bytes, offset, 16),
                     field(bytes, offset + 16, 16), field(bytes, offset + 32, 16),
                     field(bytes, offset + 48, 16));
}

// PortInfo orders its width bits 1X, 4X, 8X, 12X, 2X, and link_widths() goes from narrow to wide.
unsigned widths_of(unsigned wire) { return (wire & 1) | (wire & 0x0e) << 1 | (wire & 0x10) >> 3; }

// Speeds come in three fields: SDR to QDR, FDR to NDR, and XDR in the lowest bit of the third.
unsigned speeds_of(unsigned basic, unsigned extended, unsigned second) {
  return (basic & 7) | (extended & 0x0f) << 3 | (second & 1) << 7;
}

struct CounterField {
  std::string_view name;
  unsigned offset;  // in PortCounters; 0 where it has none
  unsigned width;
  unsigned extended_offset;  // in PortCountersExtended, where each has 64 bits
};

constexpr CounterField error_fields[] = {
    {"symbol_error", 32, 16, 576},
    {"link_error_recovery", 48, 8, 640},
    {"link_downed", 56, 8, 704},
    {"port_rcv_errors", 64, 16, 768},
    {"port_rcv_remote_physical_errors", 80, 16, 832},
    {"port_rcv_switch_relay_errors", 96, 16, 896},
    {"port_xmit_discards", 112, 16, 960},
    {"port_xmit_constraint_errors", 128, 8, 1024},
    {"port_rcv_constraint_errors", 136, 8, 1088},
    {"local_link_integrity_errors", 152, 4, 1152},
    {"excessive_buffer_overrun_errors", 156, 4, 1216},
    {"VL15_dropped", 176, 16, 1280},
};
constexpr CounterField wait_field{"port_xmit_wait", 320, 32, 1344};
constexpr CounterField traffic_fields[] = {
    {"port_xmit_data", 192, 32, 64},       {"port_rcv_data", 224, 32, 128},
    {"port_xmit_packets", 256, 32, 192},   {"port_rcv_packets", 288, 32, 256},
    {"unicast_xmit_packets", 0, 0, 320},   {"unicast_rcv_packets", 0, 0, 384},
    {"multicast_xmit_packets", 0, 0, 448}, {"multicast_rcv_packets", 0, 0, 512},
};

}  // namespace

NodeInfo parse_node_info(std::string_view bytes) {
  constexpr unsigned mellanox_oui = 0x0002c9;
  return {field(bytes, 16, 8) == 2,
          guid_at(bytes, 96),
          guid_at(bytes, 160),
          small(bytes, 288, 8),
          field(bytes, 296, 24) == mellanox_oui,
          small(bytes, 24, 8),
          small(bytes, 240, 16)};
}

std::string parse_node_description(std::string_view bytes) {
  return printable(trim(bytes.substr(0, std::min<std::size_t>(bytes.find('\0'), 64))));
}

SubnetManager parse_sm_info(std::string_view bytes) {
  return {.guid = guid_at(bytes, 0),
          .priority = small(bytes, 160, 4),
          .activity = field(bytes, 128, 32),
          .is_master = field(bytes, 164, 4) == 3};
}

std::string_view parse_sm_state(std::string_view sm_info) {
  constexpr std::string_view states[] = {"inactive", "discovering", "standby", "master"};
  const auto state = field(sm_info, 164, 4);
  return state < std::size(states) ? states[state] : "unknown";
}

bool parse_has_manager(std::string_view port_info) { return (field(port_info, 160, 32) & 2) != 0; }

PortStatus parse_port_info(std::string_view bytes, std::string_view base) {
  const auto capabilities = field(base, 160, 32);
  const bool has_extended = (capabilities & 0x4000) != 0;
  const bool has_second = (capabilities & 0x8000) != 0 && (field(base, 480, 16) & 0x800) != 0;
  const auto at = [&](std::size_t offset, std::size_t width, bool is_there = true) {
    return is_there ? small(bytes, offset, width) : 0;
  };
  constexpr unsigned extended_speeds_off = 30;
  const unsigned extended_enabled = at(507, 5, has_extended);

  LinkAbilities link{
      .supported = {widths_of(at(240, 8)),
                    speeds_of(at(256, 4), at(500, 4, has_extended), at(451, 2, has_second))},
      .enabled = {widths_of(at(232, 8)),
                  speeds_of(at(284, 4),
                            extended_enabled == extended_speeds_off ? 0 : extended_enabled,
                            at(453, 3, has_second))},
      .active = {widths_of(at(248, 8)),
                 speeds_of(at(280, 4), at(496, 4, has_extended), at(449, 2, has_second))}};
  // An enabled field of all ones means that everything supported is enabled.
  link.enabled = link.enabled & link.supported;
  return {.state = static_cast<int>(at(260, 4)),
          .physical_state = static_cast<int>(at(264, 4)),
          .lid = small(base, 128, 16),
          .lid_mask_count = small(base, 277, 3),
          .manager_lid = small(base, 144, 16),
          .link = link};
}

AgentAbilities parse_class_port_info(std::string_view bytes) {
  const auto mask = field(bytes, 16, 16);
  const bool wide_traffic = (mask & 0x600) != 0;
  return {.wide_traffic = wide_traffic,
          .unicast_and_multicast = (mask & 0x200) != 0,
          .transmit_wait = (mask & 0x1000) != 0,
          .wide_errors = wide_traffic && (field(bytes, 32, 27) & 2) != 0,
          .sums_ports = (mask & 0x100) != 0};
}

Result<AgentCounters> read_agent_counters(const AskAgent& ask, const AgentAbilities& abilities,
                                          bool errors_only) {
  // If the extended query fails, the 32-bit counters are not used in its place, because a series
  // would then jump between the two sets of values.
  const auto basic = abilities.wide_errors ? std::string() : ask(attribute::port_counters);
  if (!basic) return basic.error();
  const auto extended = abilities.wide_errors || (abilities.wide_traffic && !errors_only)
                            ? ask(attribute::port_counters_extended)
                            : std::string();
  if (!extended) return extended.error();

  AgentCounters counters{.wide_errors = abilities.wide_errors};
  const auto take = [&](const CounterField& counter, bool wide) {
    counters.values[std::string(counter.name)] = wide
                                                     ? field(*extended, counter.extended_offset, 64)
                                                     : field(*basic, counter.offset, counter.width);
  };
  for (const CounterField& counter : error_fields) take(counter, abilities.wide_errors);
  // An agent without this counter leaves its field zero. Some count it without setting the
  // capability bit.
  if (abilities.transmit_wait || abilities.wide_errors ||
      field(*basic, wait_field.offset, wait_field.width) != 0)
    take(wait_field, abilities.wide_errors);
  for (const CounterField& counter : traffic_fields) {
    if (!errors_only && (counter.width > 0 || abilities.unicast_and_multicast))
      take(counter, abilities.wide_traffic);
  }
  return counters;
}

unsigned default_pkey_index(const Port& port) {
  for (const unsigned wanted : {0xffffU, 0x7fffU}) {
    for (const PartitionKey& key : port.pkeys.or_empty()) {
      if (key.key == wanted) return key.index;
    }
  }
  return 0;
}

}  // namespace ibmedic
