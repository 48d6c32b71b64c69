#pragma once

#include <string>

#include "host/host.h"

namespace ibmedic {

// The readers that wait for one thing, such as a card's firmware, and so would hang together. A
// leader is always started. The others take turns, and none starts while a leader is reading. So a
// card that hangs keeps one thread, however many virtual functions it has.
struct Lane {
  std::string name;  // empty for a reader that waits for no other
  bool leads = false;
};

// The lane of the firmware behind an RDMA device, which is led by its physical function's devices.
Lane lane_of_device(Host& host, const std::string& name);

// For reads that need no firmware. The virtual functions of one card share a lane for each `kind`
// of read, and any other function has none. `path` is the function's directory, or a link to it.
Lane lane_of_siblings(Host& host, const std::string& path, std::string_view kind);

}  // namespace ibmedic
