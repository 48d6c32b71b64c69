#pragma once

#include <map>

#include "base/text.h"

namespace ibmedic {

// What is in use on a device, from RDMA netlink.
struct Resources {
  Counts totals;  // by the kernel's name for the kind: "qp", "mr"
  // By kernel module; user processes together have the empty name. Empty when not counted.
  Counts queue_pairs;
  Counts memory_regions;
};

// What libibverbs tells of a device, by its own names.
struct VerbsDevice {
  Counts limits;                        // "max_qp"
  std::map<std::string, Counts> ports;  // by number: "active_mtu" in bytes, "bad_pkey_cntr"
};

}  // namespace ibmedic
