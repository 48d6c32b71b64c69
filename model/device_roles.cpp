#include "model/device_roles.h"

#include <set>
#include <tuple>

#include "model/pci.h"

namespace ibmedic {
namespace {

// The ConnectX-7 bridges of HGX B200 and B300 boards. These tell where the VPD cannot be read.
constexpr std::string_view bridge_boards[] = {"MT_0000001121", "NVD0000000079"};

bool is_marked_as_bridge(const Device& device) {
  return device.vpd.or_empty().manages_switches || is_bridge_board(device.board_id.or_empty());
}

bool has_hardware_counters(const Device& device) {
  const auto& ports = device.ports.or_empty();
  return std::any_of(ports.begin(), ports.end(),
                     [](const Port& port) { return !port.hardware_counters.absent(); });
}

// Of the devices of one function, the one that jobs use ranks first. Without ib_uverbs no device
// has a verbs node, and the twin is then known by its port for each plane.
auto rank_on_function(const Device& device) {
  return std::tuple(device.has_verbs_node == false, device.role == DeviceRole::subnet_management,
                    device.ports.or_empty().size(), !has_hardware_counters(device));
}

bool is_twin_of(const Device& device, const Device& first) {
  const auto& ports = device.ports.or_empty();
  return device.has_verbs_node != true && first.ports && !ports.empty() &&
         ports.front().link_layer.is(infiniband_layer) && device.node_guid == first.node_guid &&
         rank_on_function(device) != rank_on_function(first);
}

}  // namespace

bool is_bridge_board(std::string_view board_id) { return contains(bridge_boards, board_id); }

void assign_roles(std::vector<Device>& devices) {
  std::map<std::string_view, std::vector<Device*>> functions;
  // Only some functions of a bridge carry the mark.
  std::set<std::string_view> bridge_slots;
  for (Device& device : devices) {
    if (is_marked_as_bridge(device)) device.role = DeviceRole::switch_management;
    if (device.has_verbs_node == false) device.role = DeviceRole::subnet_management;
    if (!device.pci_address) continue;
    functions[*device.pci_address].push_back(&device);
    if (is_marked_as_bridge(device)) bridge_slots.insert(slot_of(*device.pci_address));
  }
  for (const auto& [address, on_function] : functions) {
    const Device& first = **std::min_element(
        on_function.begin(), on_function.end(), [](const Device* one, const Device* other) {
          return rank_on_function(*one) < rank_on_function(*other);
        });
    for (Device* device : on_function) {
      if (device != &first && is_twin_of(*device, first))
        device->role = DeviceRole::subnet_management;
      device->is_secondary = device != &first || device->role == DeviceRole::subnet_management;
      if (device->role == DeviceRole::fabric && bridge_slots.contains(slot_of(address)))
        device->role = DeviceRole::switch_management;
    }
  }
}

}  // namespace ibmedic
