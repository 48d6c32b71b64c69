#include "model/snapshot.h"

#include <algorithm>

namespace ibmedic {
namespace {

using PortKey = std::pair<std::string_view, unsigned>;

PortKey port_key_of(const IpoibInterface* interface) {
  return {interface->device, interface->port};
}

}  // namespace

const PciFunction* function_of(const Snapshot& snapshot, const Device& device) {
  if (!device.pci_address) return nullptr;
  constexpr std::size_t few = 16;
  const std::string& address = *device.pci_address;
  const auto& functions = snapshot.pci.or_empty();
  const auto found = snapshot.is_windows || functions.size() <= few
                         ? std::ranges::find(functions, address, &PciFunction::address)
                         : std::ranges::lower_bound(functions, address, {}, &PciFunction::address);
  return found != functions.end() && found->address == address ? &*found : nullptr;
}

bool is_lent_to_guests(const Snapshot& snapshot, const Device& device) {
  const PciFunction* function = function_of(snapshot, device);
  return function != nullptr && function->has_parent_function;
}

bool is_virtual_function(const Snapshot& snapshot, const Device& device) {
  const PciFunction* function = function_of(snapshot, device);
  const CardModel* model = function != nullptr ? function->model() : card_model_of(device);
  return model != nullptr && model->is_virtual;
}

InterfacesByPort::InterfacesByPort(const Snapshot& snapshot) {
  sorted_.reserve(snapshot.ipoib.or_empty().size());
  for (const IpoibInterface& interface : snapshot.ipoib.or_empty()) sorted_.push_back(&interface);
  std::ranges::sort(sorted_, {},
                    [](const auto* each) { return std::pair(port_key_of(each), each); });
}

std::span<const IpoibInterface* const> InterfacesByPort::on(const Device& device,
                                                            const Port& port) const {
  const PortKey key(device.name, port.number);
  return {std::ranges::lower_bound(sorted_, key, {}, port_key_of),
          std::ranges::upper_bound(sorted_, key, {}, port_key_of)};
}

}  // namespace ibmedic
