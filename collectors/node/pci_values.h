#pragma once

#include <cstdint>
#include <string_view>

#include "model/pci.h"

// Parsers for the values in /sys/bus/pci/devices.
namespace ibmedic {

// "16.0 GT/s PCIe". Absent for "Unknown", which virtual functions say.
Reading<double> parse_pcie_speed(std::string_view text);
// Absent for 0 and 255, which both mean that the width is unknown.
Reading<unsigned> parse_pcie_width(std::string_view text);
// The TOTAL_ERR line of an aer_dev_* file, which need not be the sum of the others.
Reading<std::uint64_t> parse_aer_total(std::string_view text);
Reading<double> parse_millidegrees(std::string_view text);
// The bridges in the target of a link in /sys/bus/pci/devices, nearest first.
Strings bridges_in(std::string_view link_target);

}  // namespace ibmedic
