#pragma once

#include "collectors/files.h"
#include "model/network.h"

namespace ibmedic {

constexpr std::size_t network_table_limit = 8 * mebibyte;

// Reads the addresses by netlink on the live host, and from the files of /proc/1/net under any
// other root.
Reading<AssignedAddresses> read_addresses(Files& files);

}  // namespace ibmedic
