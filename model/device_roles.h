#pragma once

#include <vector>

#include "model/rdma.h"

namespace ibmedic {

// Decides what each device is for, and which one speaks for a PCI function that has several. It
// goes by what the devices and their cards show, since udev and administrators choose the names.
// A device that does not answer keeps the role that it has.
void assign_roles(std::vector<Device>& devices);

// Whether the board is known to be the bridge to an HGX board's NVSwitches.
bool is_bridge_board(std::string_view board_id);

}  // namespace ibmedic
