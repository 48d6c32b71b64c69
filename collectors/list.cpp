#include "collectors/list.h"

#include "collectors/collection.h"

namespace ibmedic {
namespace {

constexpr Collector collectors[] = {
    {"system",
     "The node's name, its running kernel, the uptime, and the boot's and the machine's ids",
     make_system_reader, make_windows_system_reader},
    {"infiniband", "Every RDMA device and port: identity, link state and counters",
     make_infiniband_reader, make_windows_ports_reader},
    {"pci", "Cards on the PCI bus: their links up to the root port, errors and temperatures",
     make_pci_reader, make_windows_pci_reader},
    {"kernel_log", "What mlx4 and mlx5 have logged about their cards", make_kernel_log_reader,
     nullptr},
    {"driver", "The driver's flavor and version, loaded and on disk, and its modules",
     make_driver_reader, make_windows_driver_reader},
    {"ipoib", "IPoIB interfaces: state, settings, addresses and traffic", make_ipoib_reader,
     make_windows_ipoib_reader},
    {"extension", "The status of Azure's InfiniBand driver extensions", make_extension_reader,
     make_extension_reader},
    {"azure", "The Azure agent's settings and version, the VM size, and Network Direct",
     make_azure_reader, make_azure_reader},
    {"dapl", "The expected provider's record in dat.conf", make_dapl_reader, make_dapl_reader},
    {"mad", "The subnet manager and the far end of each cable. Off, no MAD is ever sent",
     make_mad_reader, nullptr},
    {"verbs", "Device limits, MTUs and key violations, through libibverbs", make_verbs_reader,
     nullptr},
    {"rdma_netlink", "Queue pairs and memory regions in use, and hw_counters in one request",
     make_rdma_netlink_reader, nullptr},
    {"services", "On Windows: Network Direct providers, and the OpenSM service", nullptr,
     make_windows_services_reader},
};

}  // namespace

std::span<const Collector> all_collectors() { return collectors; }

Strings collector_names() {
  Strings names;
  for (const Collector& collector : collectors) names.emplace_back(collector.name);
  return names;
}

}  // namespace ibmedic
