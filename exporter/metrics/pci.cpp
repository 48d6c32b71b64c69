#include "exporter/metrics/families.h"

namespace ibmedic {
namespace {

std::string device_label(const Snapshot& snapshot, const PciFunction& card) {
  const Strings& names = card.rdma_devices.or_empty();
  if (names.size() > 1) {
    for (const Device& device : snapshot.devices.or_empty()) {
      if (!device.is_secondary && device.pci_address.is(card.address)) return device.name;
    }
  }
  return names.empty() ? "" : printable_name(names.front());
}

// What only the root port has counted is the card's where nothing else sits below that port.
Reading<std::uint64_t> fatal_errors_of(const PciFunction& card) {
  const auto& own = card.path[0].errors.fatal;
  const auto unclaimed = card.unclaimed_fatal_errors();
  if (card.shares_root_port() || !unclaimed || own.failed()) return own;
  return own.value_or(0) + *unclaimed;
}

}  // namespace

void add_pci_metrics(const Snapshot& snapshot, Exposition& out) {
  const Labels labels{"device", "pci_address"};
  auto info = out.gauge(
      "ib_card_info", {"device", "pci_address", "model", "driver"},
      "A card's function on the PCI bus. The device is empty where it has no RDMA device.");
  auto speed = out.gauge("ib_pcie_speed_transfers_per_second", labels,
                         "The speed of each lane of the card's PCIe link.");
  auto max_speed = out.gauge("ib_pcie_max_speed_transfers_per_second", labels,
                             "The card's highest speed, whatever its slot can do.");
  auto width = out.gauge("ib_pcie_width_lanes", labels, "The width of the card's PCIe link.");
  auto max_width = out.gauge("ib_pcie_max_width_lanes", labels,
                             "The card's greatest width, whatever its slot can do.");
  auto errors = out.counter("ib_pcie_errors_total", {"device", "pci_address", "severity"},
                            "The card's AER errors since boot: correctable, nonfatal or fatal.");
  auto celsius = out.gauge("ib_temperature_celsius", {"device", "pci_address", "sensor"},
                           "The temperature of the card's chip, or of a cable's module.");
  auto critical = out.gauge("ib_temperature_critical_celsius", {"device", "pci_address", "sensor"},
                            "That sensor's critical temperature.");

  for (const PciFunction& card : snapshot.pci.or_empty()) {
    if (card.filtered_out || card.has_parent_function || !card.rdma_devices) continue;
    const std::string device = device_label(snapshot, card);
    info.add({device, card.address, card.name(), card.driver.or_empty()}, 1);
    for (const Sensor& sensor : card.sensors) {
      celsius.add({device, card.address, sensor.label}, sensor.celsius);
      critical.add({device, card.address, sensor.label}, sensor.critical_celsius);
    }
    if (card.path.empty()) continue;
    const PcieEnd& end = card.path[0];
    if (end.speed) speed.add({device, card.address}, *end.speed * 1e9);
    if (end.max_speed) max_speed.add({device, card.address}, *end.max_speed * 1e9);
    width.add({device, card.address}, end.width);
    max_width.add({device, card.address}, end.max_width);
    errors.add({device, card.address, "correctable"}, end.errors.correctable);
    errors.add({device, card.address, "nonfatal"}, end.errors.nonfatal);
    errors.add({device, card.address, "fatal"}, fatal_errors_of(card));
  }
  add_windows_card_metrics(snapshot, out);
}

void add_kernel_log_metrics(const Snapshot& snapshot, Exposition& out) {
  auto events = out.counter("ib_kernel_events_total", {"pci_address", "event"},
                            "Lines of the kernel's log about a card, by the rules in Checks. The "
                            "kernel limits some, so they are lower bounds.");
  for (const KernelEvent& event : snapshot.kernel_events.or_empty()) {
    if (event.rule->kind != KernelEventKind::start)
      events.add({event.pci_address, event.rule->event}, static_cast<double>(event.count));
  }
}

}  // namespace ibmedic
