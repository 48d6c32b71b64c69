#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/gpu.h"

// Works out which card is near which GPU, from where sysfs has them.
namespace ibmedic {

struct PciPlace {
  std::string address;
  std::string host_bridge;  // "pci0000:3a"; empty if it is not known
  Strings bridges;          // from the root port down
  std::string numa_node;    // empty if it is not known

  // Takes the target of the function's link in /sys/bus/pci/devices.
  static PciPlace of(const std::string& address, std::string_view link_target);
  // How many bridges both are behind.
  std::size_t bridges_shared_with(const PciPlace& other) const;
};

struct PlacedGpu {
  Gpu gpu;
  PciPlace place;
};

// The result is keyed by the card's address.
std::map<std::string, GpuAffinity> find_gpu_affinities(const std::vector<PciPlace>& cards,
                                                       const std::vector<PlacedGpu>& gpus);

}  // namespace ibmedic
