#include "model/gpu.h"

#include "model/snapshot.h"

namespace ibmedic {

std::string_view name_of(GpuPath path) {
  switch (path) {
    case GpuPath::pcie_switch: return "switch";
    case GpuPath::root_complex: return "root_complex";
    case GpuPath::system: return "system";
  }
  return {};
}

const GpuAffinity* gpu_affinity_of(const Snapshot& snapshot, const Device& device) {
  if (!snapshot.gpus || !device.pci_address || device.role != DeviceRole::fabric) return nullptr;
  const auto found = snapshot.gpus->by_card.find(*device.pci_address);
  return found == snapshot.gpus->by_card.end() ? nullptr : &found->second;
}

std::string gpus_text(const std::vector<Gpu>& gpus) {
  Strings names;
  for (const Gpu& gpu : gpus)
    names.push_back("GPU " + std::to_string(gpu.index) + " (" + gpu.address + ")");
  return join(names, ", ");
}

std::string gpu_column_text(const Snapshot& snapshot, const Device& device) {
  const GpuAffinity* affinity = gpu_affinity_of(snapshot, device);
  if (affinity == nullptr) return {};
  const std::string path = " (" + std::string(name_of(affinity->path)) + ")";
  if (affinity->gpus.size() == 1) return affinity->gpus[0].address + path;
  if (affinity->gpus.size() == snapshot.gpus->all.size() && !affinity->serves) return "any" + path;
  Strings addresses;
  for (const Gpu& gpu : affinity->gpus) addresses.push_back(gpu.address);
  return (addresses.size() == 2 ? join(addresses, ",")
                                : addresses.front() + " to " + addresses.back()) +
         path;
}

}  // namespace ibmedic
