#include "health/node.h"

namespace ibmedic {

unsigned SeenPort::connector() const {
  const std::string& address = device.pci_address.or_empty();
  return port.number + (is_pci_address(address) && !is_virtual() ? address.back() - '0' : 0);
}

bool SeenPort::is_like(const SeenPort& other) const {
  return device.board_id.or_empty() == other.device.board_id.or_empty() &&
         device.hca_type.or_empty() == other.device.hca_type.or_empty() &&
         port.link_layer == other.port.link_layer && connector() == other.connector();
}

std::string vm_size_of(const Snapshot& snapshot, const Expectations& expect) {
  return expect.vm_size.empty() ? snapshot.azure.or_empty().vm_size.or_empty() : expect.vm_size;
}

Node::Node(const Snapshot& seen, const History& past, const HealthSettings& health,
           RepairStatus beside)
    : snapshot(seen),
      history(past),
      settings(health),
      expect(health.expect),
      limits(health.thresholds),
      repair(beside),
      now(seen.taken_at.steady) {
  resolve_expectations();
  pick_ports();
  for (const PciFunction& card : snapshot.pci.or_empty()) {
    if (is_judged(card)) cards.push_back(&card);
  }
}

void Node::resolve_expectations() {
  const Azure& azure = snapshot.azure.or_empty();
  const Driver& driver = snapshot.driver.or_empty();
  vm_size = vm_size_of(snapshot, expect);
  size_facts = find_vm_size(vm_size, settings.vm_sizes);
  const VmSize size = size_facts.value_or(VmSize());
  const std::string by_size = "the VM size " + vm_size;
  if (size.ports) expected_ports = {*size.ports, by_size};
  if (size.rate_gbps) expected_gbps = {*size.rate_gbps, by_size};
  if (expect.ports) expected_ports = {*expect.ports, "expect.ports"};
  if (expect.rate_gbps) expected_gbps = {*expect.rate_gbps, "expect.rate_gbps"};

  is_network_direct = size.network_direct || azure.host_driver_version ||
                      expect.driver.flavor == Flavor::network_direct ||
                      (driver.loaded && driver.loaded->flavor == Flavor::network_direct);
  is_driver_external =
      expect.driver.owner ? expect.driver.owner == DriverOwner::external : driver.from_container;
}

void Node::pick_ports() {
  static const PortRecord no_record;
  for (const Device& device : snapshot.devices.or_empty()) {
    // Virtual functions that a host lends to its guests are not judged. They are down while no
    // guest uses them.
    const PciFunction* card = card_of(device);
    if (card != nullptr && card->has_parent_function) continue;
    const CardModel* model = card != nullptr ? card->model() : card_model_of(device);
    const bool is_ethernet = (card != nullptr && card->kind == PciFunction::Kind::ethernet) ||
                             (model != nullptr && !model->does_infiniband);
    const bool may_be_judged = !is_ethernet || expect.judges(ethernet_layer);

    const std::size_t before = ports.size();
    for (const Port& port : device.ports.or_empty()) {
      const auto known = history.ports.find(identity_of(device, port.number));
      const bool judged = port.link_layer ? expect.judges(*port.link_layer) : may_be_judged;
      (judged ? ports : other_ports)
          .push_back({device, port, known == history.ports.end() ? no_record : known->second, model,
                      ibmedic::subject_of(device, port), fabric_view_of(snapshot, device, port)});
    }
    if (ports.size() > before || (!device.ports && may_be_judged)) devices.push_back(&device);
  }
}

bool Node::is_judged(const PciFunction& card) const {
  // These drivers hold a card for a guest, so the host has no RDMA device on it.
  const std::string& driver = card.driver.or_empty();
  if (card.filtered_out || card.has_parent_function || has_text(driver, "vfio") ||
      driver == "pci-stub" || driver == "pciback")
    return false;
  if (const Device* device = device_on(card)) return contains(devices, device);

  for (const auto& [identity, record] : history.ports) {
    if (record.card == card.address && !record.up_as.empty()) return expect.judges(record.up_as);
  }
  if (card.kind != PciFunction::Kind::ethernet) return expect.judges(infiniband_layer);
  // Bonded Ethernet ports share the RDMA device of their card's first function.
  const auto& all = *snapshot.pci;
  return expect.judges(ethernet_layer) &&
         std::none_of(all.begin(), all.end(), [&](const PciFunction& other) {
           return slot_of(other.address) == slot_of(card.address) && device_on(other) != nullptr;
         });
}

bool Node::found(CheckId earlier) const {
  return std::any_of(findings->begin(), findings->end(), [&](const Finding& finding) {
    return finding.check == name_of(earlier) && finding.severity != Severity::info;
  });
}

bool Node::has_cause(std::optional<std::string_view> subject) const {
  for (const Explanation& explanation : check->explained_by) {
    if (explanation.is_of_one_subject != subject.has_value()) continue;
    for (const Finding& finding : *findings) {
      if (finding.check == name_of(explanation.cause) && finding.severity >= explanation.at_least &&
          (!subject || finding.subject == *subject))
        return true;
    }
  }
  return false;
}

bool Node::is_explained() const { return has_cause(std::nullopt); }

bool Node::is_explained(std::string_view subject) const { return has_cause(subject); }

bool Node::in_boot_grace() const {
  return snapshot.system.uptime && *snapshot.system.uptime < settings.boot_grace;
}

const Device* Node::device_on(const PciFunction& card) const {
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.pci_address ? *device.pci_address == card.address
                           : contains(card.rdma_devices.or_empty(), device.name))
      return &device;
  }
  return nullptr;
}

const PciFunction* Node::card_of(const Device& device) const {
  for (const PciFunction& card : snapshot.pci.or_empty()) {
    if (device.pci_address ? *device.pci_address == card.address
                           : contains(card.rdma_devices.or_empty(), device.name))
      return &card;
  }
  return nullptr;
}

std::string Node::subject_of(const PciFunction& card) const {
  const Device* device = device_on(card);
  return device != nullptr ? device->name : card.address;
}

bool Node::is_unbound(const PciFunction& card) const {
  if (!snapshot.devices || !card.rdma_devices || device_on(card) != nullptr) return false;
  // A device that does not say where it sits may be on this card.
  return std::none_of(snapshot.devices->begin(), snapshot.devices->end(),
                      [&](const Device& device) {
                        return !device.pci_address && card_of(device) == nullptr &&
                               (device.stuck_for ||
                                (card.model() != nullptr && card_model_of(device) == card.model()));
                      });
}

const SeenPort* Node::port_under(const IpoibInterface& interface) const {
  for (const SeenPort& seen : ports) {
    if (seen.device.name == interface.device && seen.port.number == interface.port) return &seen;
  }
  return nullptr;
}

}  // namespace ibmedic
