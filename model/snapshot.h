#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "model/azure.h"
#include "model/cable.h"
#include "model/dapl.h"
#include "model/driver.h"
#include "model/extension.h"
#include "model/fabric.h"
#include "model/gpu.h"
#include "model/kernel_log.h"
#include "model/machine.h"
#include "model/network.h"
#include "model/pci.h"
#include "model/rdma.h"
#include "model/readiness.h"
#include "model/resources.h"
#include "model/workload.h"

namespace ibmedic {

struct SystemFacts {
  Reading<std::string> host_name;
  Reading<std::string> kernel;
  Reading<std::string> boot_id;
  Reading<Duration> uptime;
  Machine machine;
  // These come from the firmware's DMI tables, and only root can read the serial number.
  Reading<std::string> vendor;
  Reading<std::string> product;
  Reading<std::string> serial_number;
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
  bool is_windows = false;
  SystemFacts system;
  Reading<std::vector<Device>> devices;
  Reading<std::vector<PciFunction>> pci;  // on Linux in the order of their addresses
  // The PCI functions that could not be identified, by address. Each may be a card that is missing
  // from `pci`.
  std::map<std::string, Error> unidentified_pci;
  // Other makers' network cards that could have an RDMA device, and have none. Most servers have
  // one, so they are kept apart from `pci`.
  std::vector<PciFunction> cards_without_rdma;
  Reading<KernelEvents> kernel_events;
  ModuleRefusals module_refusals;
  Reading<Driver> driver;
  Reading<std::vector<IpoibInterface>> ipoib;
  Reading<AssignedAddresses> addresses;
  Reading<std::vector<Extension>> extensions;
  Reading<Azure> azure;
  Reading<DaplProvider> dapl;
  Reading<Fabric> fabric;
  Reading<Cables> cables;
  // This and the resources are keyed by the device's name.
  std::map<std::string, VerbsDevice> verbs;
  Reading<std::map<std::string, Resources>> resources;
  Reading<Workloads> workloads;
  Reading<Readiness> readiness;
  Reading<Gpus> gpus;
  std::vector<PauseCounters> pauses;
  // For each library that is loaded at run time, why it is missing, or an empty string if it is
  // loaded.
  std::map<std::string, std::string> libraries;
  Reading<WindowsServices> services;
  Reading<PerformanceCounters> performance_counters;
  std::vector<CollectorRun> collectors;
};

// Returns null for a device that has no address, or whose function was not read.
const PciFunction* function_of(const Snapshot& snapshot, const Device& device);

// Whether the device is a virtual function on its host. Those belong to guests, so the host neither
// judges nor surveys them.
bool is_lent_to_guests(const Snapshot& snapshot, const Device& device);

// A guest knows that its card is a virtual function only by the card's model.
bool is_virtual_function(const Snapshot& snapshot, const Device& device);

// Finds the IPoIB interfaces of one port after another, without a search of all for each.
class InterfacesByPort {
 public:
  explicit InterfacesByPort(const Snapshot& snapshot);
  // They come in the snapshot's order.
  std::span<const IpoibInterface* const> on(const Device& device, const Port& port) const;

 private:
  std::vector<const IpoibInterface*> sorted_;
};

// Returns null for a port that is not surveyed.
inline const FabricView* fabric_view_of(const Snapshot& snapshot, const Device& device,
                                        const Port& port) {
  if (snapshot.fabric.or_empty().empty()) return nullptr;
  const auto found = snapshot.fabric->find(subject_of(device, port));
  return found == snapshot.fabric->end() ? nullptr : &found->second;
}

// Returns null for a port whose cable is not looked at.
inline const CableView* cable_view_of(const Snapshot& snapshot, const Device& device,
                                      const Port& port) {
  if (snapshot.cables.or_empty().empty()) return nullptr;
  const auto found = snapshot.cables->find(subject_of(device, port));
  return found == snapshot.cables->end() ? nullptr : &found->second;
}

}  // namespace ibmedic
