#pragma once

#include <map>

#include "base/text.h"

namespace ibmedic {

// What is in use on a device, from RDMA netlink.
struct Resources {
  Counts totals;  // by the kernel's name for the kind: "qp", "mr"
  // These are counted by the kernel module that owns them, and all user processes together have the
  // empty name. They are empty when the owners were not listed.
  Counts queue_pairs;
  Counts memory_regions;
};

// What libibverbs tells of a device, by its own names.
struct VerbsDevice {
  Counts limits;                        // "max_qp"
  std::map<std::string, Counts> ports;  // by number: "active_mtu" in bytes, "bad_pkey_cntr"
};

}  // namespace ibmedic
