#include "collectors/list.h"

#include "collectors/collection.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

class IdleReader : public Reader {
 public:
  explicit IdleReader(std::shared_ptr<Host> host) : Reader(std::move(host), "") {}
  Parts read(const Round& /*round*/) override { return {}; }
  bool store(Snapshot& /*snapshot*/) override { return true; }
  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}
};

std::shared_ptr<Reader> none(const std::shared_ptr<Host>& host) {
  return std::make_shared<IdleReader>(host);
}

template <auto on_linux, auto on_windows>
std::shared_ptr<Reader> either(const std::shared_ptr<Host>& host) {
  return windows::runs_on(*host) ? on_windows(host) : on_linux(host);
}

constexpr Collector collectors[] = {
    {"system",
     "The node's name, its running kernel, the uptime, and the boot's and the machine's ids",
     either<make_system_reader, make_windows_system_reader>},
    {"infiniband", "Every RDMA device and port: identity, link state and counters",
     either<make_infiniband_reader, make_windows_ports_reader>},
    {"pci", "Cards on the PCI bus: their links up to the root port, errors and temperatures",
     either<make_pci_reader, make_windows_pci_reader>},
    {"kernel_log", "What mlx4 and mlx5 have logged about their cards",
     either<make_kernel_log_reader, none>},
    {"driver", "The driver's flavor and version, loaded and on disk, and its modules",
     either<make_driver_reader, make_windows_driver_reader>},
    {"ipoib", "IPoIB interfaces: state, settings, addresses and traffic",
     either<make_ipoib_reader, make_windows_ipoib_reader>},
    {"extension", "The status of Azure's InfiniBand driver extensions", make_extension_reader},
    {"azure", "The Azure agent's settings and version, the VM size, and Network Direct",
     make_azure_reader},
    {"dapl", "The expected provider's record in dat.conf", make_dapl_reader},
    {"mad", "The subnet manager and the far end of each cable. Off, no MAD is ever sent",
     either<make_mad_reader, none>},
    {"verbs", "Device limits, MTUs and key violations, through libibverbs",
     either<make_verbs_reader, none>},
    {"rdma_netlink", "Queue pairs and memory regions in use, and hw_counters in one request",
     either<make_rdma_netlink_reader, none>},
    {"services", "On Windows: Network Direct providers, and the OpenSM service",
     either<none, make_windows_services_reader>},
};

}  // namespace

std::span<const Collector> all_collectors() { return collectors; }

Strings collector_names() {
  Strings names;
  for (const Collector& collector : collectors) names.emplace_back(collector.name);
  return names;
}

}  // namespace ibmedic
