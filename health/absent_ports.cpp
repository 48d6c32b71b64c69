#include "health/absent_ports.h"

namespace ibmedic {
namespace {

// Each card has at least one port, and the history may know of more.
void add_ports_of_card(const Node& node, const std::string& card, std::vector<AbsentPort>& absent) {
  const std::size_t before = absent.size();
  for (const auto& [identity, record] : node.history.ports) {
    if (record.card == card && node.was_judged(record))
      absent.push_back({node.pool_of(record), kind_of(record)});
  }
  if (absent.size() == before) absent.push_back({node.pool_of_card(card)});
}

bool is_on_bus(const Snapshot& snapshot, const std::string& address) {
  const auto is_there = [&](const PciFunction& function) { return function.address == address; };
  const auto& others = snapshot.cards_without_rdma;
  const auto& devices = snapshot.devices.or_empty();
  return snapshot.unidentified_pci.contains(address) ||
         std::any_of(snapshot.pci->begin(), snapshot.pci->end(), is_there) ||
         std::any_of(others.begin(), others.end(), is_there) ||
         std::any_of(devices.begin(), devices.end(),
                     [&](const Device& device) { return device.pci_address.is(address); });
}

}  // namespace

std::vector<AbsentPort> absent_ports(const Node& node) {
  std::vector<AbsentPort> absent;
  for (const Device* device : node.devices) {
    if (!device->ports) add_ports_of_card(node, identity_of(*device), absent);
  }
  for (const PciFunction* card : node.cards) {
    if (card->is_lent || node.is_unbound(*card)) add_ports_of_card(node, card->address, absent);
  }
  if (!node.snapshot.pci || !node.snapshot.devices) return absent;
  for (const auto& [identity, record] : node.history.ports) {
    if (record.gone_since && is_pci_address(record.card) && node.was_judged(record) &&
        !is_on_bus(node.snapshot, record.card))
      absent.push_back({node.pool_of(record), kind_of(record), &record});
  }
  return absent;
}

}  // namespace ibmedic
