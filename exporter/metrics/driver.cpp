#include "exporter/metrics/families.h"

namespace ibmedic {

void add_driver_metrics(const Snapshot& snapshot, Exposition& out) {
  auto loaded = out.gauge("ib_driver_info", {"flavor", "version", "kernel"},
                          "The loaded driver. The flavor is vendor, inbox or network_direct; most "
                          "inbox drivers have no version.");
  auto is_loaded = out.gauge("ib_driver_loaded", {}, "1 if an RDMA driver is loaded.");
  auto installed = out.gauge("ib_driver_installed_info", {"flavor", "version"},
                             "The driver on disk for the running kernel.");
  auto bundle = out.gauge("ib_driver_bundle_info", {"version"},
                          "The vendor's release on disk, as ofed_info names it.");
  auto module = out.gauge("ib_driver_module_loaded", {"module"},
                          "1 for each module of the RDMA stack that is loaded or built in.");
  auto next =
      out.gauge("ib_next_kernel_info", {"kernel"}, "The kernel that the node will boot next.");
  if (!snapshot.driver) return;
  const Driver& driver = *snapshot.driver;
  if (driver.loaded) {
    loaded.add({name_of(driver.loaded->flavor), driver.loaded->version.or_empty().text(),
                snapshot.system.kernel.or_empty()},
               1);
  }
  if (driver.modules) is_loaded.add({}, driver.loaded ? 1 : 0);
  if (driver.installed)
    installed.add({name_of(driver.installed->flavor), installed_version(driver).or_empty().text()},
                  1);
  if (driver.bundle_version) bundle.add({driver.bundle_version->text()}, 1);
  if (driver.next_kernel) next.add({driver.next_kernel->release}, 1);
  for (const std::string& name : driver.modules.or_empty()) {
    if (is_rdma_module(name)) module.mark({printable(name)});
  }
}

}  // namespace ibmedic
