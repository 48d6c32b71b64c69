#pragma once

#include "host/host.h"
#include "model/rdma.h"

namespace ibmedic {

// One plane of a multi-plane card, as a port of the card's `smi` device.
struct Plane {
  std::string device;
  unsigned number = 0;
};

bool has_link(const Port& port);

// Gives nothing for a card without planes. Like rdma-core, it takes the first plane with a link.
std::optional<Plane> plane_of(const std::vector<Device>& devices, const Device& device,
                              const Port& port);

// Opens a port of a multi-plane card, which has no QP0 of its own. Subnet queries go through the
// plane, and performance queries through the port itself, as with rdma-core's tools.
Result<std::unique_ptr<MadPort>> open_with_plane(Host& host, const std::string& device,
                                                 unsigned number, const Plane& plane);

}  // namespace ibmedic
