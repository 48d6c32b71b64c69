#include "exporter/metrics/families.h"

namespace ibmedic {

void add_gpu_metrics(const Snapshot& snapshot, Exposition& out) {
  auto info = out.gauge("ib_device_gpu_info", {"device", "gpu_pci_address", "path"},
                        "Each GPU that is nearest to the device, and what joins them: a PCIe "
                        "switch, a root_complex, or only the system.");
  auto acs = out.gauge("ib_pcie_acs_control", {"pci_address"},
                       "The ACS control word of each bridge above a GPU or a card of a GPU node. "
                       "The bits of 0x2c redirect. Left out for a bridge without ACS, or unread.");
  if (!snapshot.gpus) return;
  for (const Device& device : snapshot.devices.or_empty()) {
    const GpuAffinity* affinity = gpu_affinity_of(snapshot, device);
    if (affinity == nullptr) continue;
    for (const Gpu& gpu : affinity->gpus)
      info.add({device.name, gpu.address, name_of(affinity->path)}, 1);
  }
  for (const auto& [address, control] : snapshot.gpus->acs) acs.add({address}, control);
}

void add_pause_metrics(const Snapshot& snapshot, Exposition& out) {
  auto family = out.counter("ib_roce_flow_control_total", {"device", "interface", "counter"},
                            "The pause frames, paused time, discards and ECN marks of a RoCE "
                            "device's interface, by their names and units in ethtool -S.");
  for (const auto& [device, interface, values] : snapshot.pauses) {
    for (const auto& [name, value] : values)
      family.add({device, interface, printable_name(name)}, static_cast<double>(value));
  }
}

}  // namespace ibmedic
