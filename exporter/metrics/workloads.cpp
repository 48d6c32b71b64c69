#include "exporter/metrics/families.h"

namespace ibmedic {

void add_workload_metrics(const Snapshot& snapshot, Exposition& out) {
  auto info = out.gauge("ib_device_workload_info", {"device", "kind", "workload"},
                        "A slurm job, a pod or a plain process that has the device open. At most "
                        "32 are named for a device.");
  auto count = out.gauge("ib_device_workloads", {"device"},
                         "How many of those hold the device; above 1 it is shared. Left out where "
                         "not all can be seen.");
  if (!snapshot.workloads) return;
  for (const Device& device : snapshot.devices.or_empty()) {
    const Holders& holders = holders_of(snapshot, device.name);
    for (const Workload& workload : holders.named)
      info.add({device.name, name_of(workload.kind), workload.name}, 1);
    if (snapshot.workloads->lacking.empty())
      count.add({device.name}, static_cast<double>(holders.count()));
  }
}

}  // namespace ibmedic
