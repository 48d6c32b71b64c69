#pragma once

#include <span>
#include <string_view>

#include "model/rdma.h"

namespace ibmedic {

class Fields;

// In a set of widths or speeds, bit N stands for entry N of its table. Both tables are in ascending
// order.
struct LinkSpeed {
  std::string_view name;
  double lane_gbps;
};
std::span<const int> link_widths();
std::span<const LinkSpeed> link_speeds();

struct LinkModes {
  unsigned widths = 0;
  unsigned speeds = 0;

  LinkModes operator&(const LinkModes& other) const {
    return {widths & other.widths, speeds & other.speeds};
  }
  // The rate of the greatest width at the highest speed. It is absent when either set is empty.
  Reading<Rate> best() const;
  bool operator==(const LinkModes&) const = default;
};

// One end of a link.
struct LinkAbilities {
  LinkModes supported;
  LinkModes enabled;
  LinkModes active;
};
void describe(Fields& fields, LinkAbilities& abilities);

// What a port says of itself in PortInfo. The M_Key, which is there too, is never kept.
struct PortStatus {
  int state = 0;
  int physical_state = 0;
  unsigned lid = 0;
  unsigned lid_mask_count = 0;
  unsigned manager_lid = 0;
  LinkAbilities link;
};
void describe(Fields& fields, PortStatus& status);

}  // namespace ibmedic
