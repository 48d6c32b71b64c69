#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "model/azure.h"
#include "model/dapl.h"
#include "model/driver.h"
#include "model/extension.h"
#include "model/kernel_log.h"
#include "model/machine.h"
#include "model/network.h"
#include "model/pci.h"
#include "model/rdma.h"

namespace ibmedic {

struct System {
  Reading<std::string> kernel;
  Reading<std::string> boot_id;
  Reading<Duration> uptime;
  Machine machine;
};

struct CollectorRun {
  std::string_view name;
  bool success = false;
  double seconds = 0;
  // What went wrong in this collection. One with Cause::absent is a remark, not a failed read.
  std::vector<Error> problems;
};

// Everything that one collection learned. What a disabled collector would have read is absent.
struct Snapshot {
  Instant taken_at;
  System system;
  Reading<std::vector<Device>> devices;
  Reading<std::vector<PciFunction>> pci;
  Reading<KernelEvents> kernel_events;
  Reading<Driver> driver;
  Reading<std::vector<IpoibInterface>> ipoib;
  Reading<AssignedAddresses> addresses;
  Reading<std::vector<Extension>> extensions;
  Reading<Azure> azure;
  Reading<DaplProvider> dapl;
  std::vector<CollectorRun> collectors;
};

}  // namespace ibmedic
