#include "model/link.h"

#include <bit>

#include "base/stored.h"

namespace ibmedic {
namespace {

constexpr int widths[] = {1, 2, 4, 8, 12};
// Lane rates are rounded as the kernel rounds them, so that sysfs and PortInfo give the same rate.
constexpr LinkSpeed speeds[] = {{"SDR", 2.5}, {"DDR", 5},  {"QDR", 10},  {"FDR", 14},
                                {"EDR", 25},  {"HDR", 50}, {"NDR", 100}, {"XDR", 200}};

template <class Entry>
const Entry* highest(unsigned set, std::span<const Entry> table) {
  set &= (1U << table.size()) - 1;
  return set == 0 ? nullptr : &table[std::bit_width(set) - 1];
}

}  // namespace

std::span<const int> link_widths() { return widths; }
std::span<const LinkSpeed> link_speeds() { return speeds; }

Reading<Rate> LinkModes::best() const {
  const int* lanes = highest(widths, link_widths());
  const LinkSpeed* speed = highest(speeds, link_speeds());
  if (lanes == nullptr || speed == nullptr) return {};
  return Rate{*lanes * speed->lane_gbps, *lanes, std::string(speed->name)};
}

void describe(Fields& fields, LinkModes& modes) {
  fields("widths", modes.widths);
  fields("speeds", modes.speeds);
}

void describe(Fields& fields, LinkAbilities& abilities) {
  fields("supported", abilities.supported);
  fields("enabled", abilities.enabled);
  fields("active", abilities.active);
}

void describe(Fields& fields, PortStatus& status) {
  fields("state", status.state);
  fields("physical_state", status.physical_state);
  fields("lid", status.lid);
  fields("lid_mask_count", status.lid_mask_count);
  fields("manager_lid", status.manager_lid);
  fields("link", status.link);
}

}  // namespace ibmedic
