#include "collectors/list.h"

#include "collectors/collection.h"

namespace ibmedic {
namespace {

constexpr Collector collectors[] = {
    {"system", "The running kernel, the boot's id and the uptime", make_system_reader},
    {"infiniband", "Every RDMA device and port: identity, link state and counters",
     make_infiniband_reader},
    {"driver", "The driver's flavor and version, loaded and on disk, and its modules",
     make_driver_reader},
    {"ipoib", "IPoIB interfaces: state, settings, addresses and traffic", make_ipoib_reader},
    {"extension", "The status of Azure's InfiniBand driver extensions", make_extension_reader},
};

}  // namespace

std::span<const Collector> all_collectors() { return collectors; }

Strings collector_names() {
  Strings names;
  for (const Collector& collector : collectors) names.emplace_back(collector.name);
  return names;
}

}  // namespace ibmedic
