#pragma once

#include <string_view>

#include "model/rdma.h"

namespace ibmedic {

constexpr std::size_t vpd_limit = 32768;

// Reads a PCI function's `vpd` file. What follows a damaged field is left out.
VitalProductData parse_vpd(std::string_view bytes);

}  // namespace ibmedic
