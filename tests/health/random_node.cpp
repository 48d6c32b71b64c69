#include "health/random_node.h"

#include <fmt/core.h>

#include "model/device_roles.h"

namespace ibmedic {
namespace {

constexpr unsigned connectx7 = 0x1021;

Port linked_port(unsigned number, double gbps) {
  return {.number = number,
          .link_layer = std::string(infiniband_layer),
          .state = PortState::active,
          .physical_state = PhysicalState::link_up,
          .rate = Rate{gbps, 4},
          .lid = 7U,
          .manager_lid = 1U,
          .counters = Counters{{{"link_downed", 0}}},
          .hardware_counters = Counters()};
}

// A port keeps its LID when its link goes down.
void take_link(Port& port) {
  port.state = PortState::down;
  port.physical_state = PhysicalState::polling;
  port.rate = Rate{10, 4};
}

Port uncabled_port(unsigned number) {
  Port port = linked_port(number, 0);
  take_link(port);
  port.lid = 0xffffU;
  return port;
}

Device plane_twin_of(const Device& device, std::string name) {
  Device twin = device;
  twin.name = std::move(name);
  twin.has_verbs_node = false;
  if (!device.ports) return twin;
  twin.ports->assign(4, device.ports->front());
  unsigned number = 0;
  for (Port& plane : *twin.ports) {
    plane.number = ++number;
    plane.rate->gbps /= 4;
  }
  return twin;
}

}  // namespace

RandomNode::RandomNode(Dice& dice)
    : storage_gbps(100 << dice.below(3)),
      is_storage_ethernet(dice.one_in(4)),
      has_second_ports(dice.one_in(4)),
      has_plane_twins(!has_second_ports && dice.one_in(5)) {
  std::vector<Use> uses(1U << dice.below(4), Use::rail);
  const auto add = [&](Use use, std::uint64_t count) {
    for (; count > 0; --count) uses.insert(uses.begin() + static_cast<int>(dice.below(2)), use);
  };
  add(Use::storage, dice.below(3));
  add(Use::spare, dice.one_in(3) ? 1 + dice.below(2) : 0);
  for (const Use use : uses) {
    const std::size_t slot = cards.size();
    cards.push_back({use, fmt::format("mlx5_{}", slot), fmt::format("0000:{:02x}:00.0", slot + 1)});
  }
  for (int function = count(Use::rail) == 8 && dice.one_in(2) ? 0 : 4; function < 4; ++function) {
    cards.push_back({Use::bridge, fmt::format("mlx5_{}", cards.size()),
                     fmt::format("0000:a3:00.{}", function)});
  }
}

int RandomNode::count(Use use) const {
  return static_cast<int>(
      std::count_if(cards.begin(), cards.end(), [&](const Card& card) { return card.use == use; }));
}

RandomNode::Card& RandomNode::any_card_in_use(Dice& dice) {
  for (;;) {
    if (Card& card = cards[dice.below(cards.size())]; card.is_in_use()) return card;
  }
}

Device RandomNode::device_of(const Card& card) const {
  const bool is_storage = card.use == Use::storage;
  const bool is_bridge = card.use == Use::bridge;
  Port port = linked_port(1, is_bridge ? 100 : is_storage ? storage_gbps : rail_gbps);
  if (card.use == Use::spare) port = uncabled_port(1);
  if ((is_storage && is_storage_ethernet) || card.fault == Fault::ethernet)
    port.link_layer = std::string(ethernet_layer);
  if (card.fault == Fault::down || card.fault == Fault::ethernet) take_link(port);
  if (card.fault == Fault::slow) port.rate = Rate{port.rate->gbps / 2, 2};
  if (card.fault == Fault::no_manager) port.state = PortState::init;
  Device device{.name = card.name,
                .pci_address = card.address,
                .driver = std::string("mlx5_core"),
                .node_guid = card.address,
                .firmware_version = std::string("28.41.1000"),
                .board_id = std::string(is_bridge    ? "MT_0000001121"
                                        : is_storage ? storage_board
                                                     : rail_board),
                .ports = std::vector{port}};
  if (has_second_ports && !is_storage && !is_bridge) device.ports->push_back(uncabled_port(2));
  if (card.fault != Fault::hung) return device;
  return {.name = device.name,
          .pci_address = device.pci_address,
          .node_guid = device.node_guid,
          .ports = Error{Cause::timed_out, "a read has not returned"},
          .stuck_for = 1min};
}

Snapshot RandomNode::snapshot() const {
  Snapshot snapshot{.devices = std::vector<Device>(), .pci = std::vector<PciFunction>()};
  snapshot.system.uptime = Duration(24h);
  for (const Card& card : cards) {
    if (card.fault == Fault::pulled) continue;
    const bool is_ethernet =
        card.fault == Fault::ethernet || (card.use == Use::storage && is_storage_ethernet);
    PciFunction& function = snapshot.pci->emplace_back(PciFunction{
        .address = card.address,
        .vendor_id = mellanox_vendor,
        .device_id = connectx7,
        .kind = is_ethernet ? PciFunction::Kind::ethernet : PciFunction::Kind::infiniband,
        .driver = std::string("mlx5_core"),
        .rdma_devices = Strings()});
    if (card.fault == Fault::unbound) continue;
    const Device device = device_of(card);
    function.rdma_devices->push_back(card.name);
    snapshot.devices->push_back(device);
    if (has_plane_twins && card.use == Use::rail && !is_ethernet)
      snapshot.devices->push_back(plane_twin_of(device, "smi-of-" + card.name));
  }
  assign_roles(*snapshot.devices);
  return snapshot;
}

std::string RandomNode::text() const {
  constexpr const char* uses[] = {"rail", "storage", "spare", "bridge"};
  constexpr const char* faults[] = {"",      " down", " pulled",  " unbound",
                                    " hung", " slow", " in INIT", " as Ethernet"};
  Strings parts;
  for (const Card& card : cards) {
    parts.push_back(fmt::format("{} {}{}", card.name, uses[static_cast<int>(card.use)],
                                faults[static_cast<int>(card.fault)]));
  }
  return fmt::format("{}; storage at {} Gb/s{}{}{}", join(parts, ", "), storage_gbps,
                     is_storage_ethernet ? " on Ethernet" : "",
                     has_second_ports ? "; second ports" : "", has_plane_twins ? "; twins" : "");
}

}  // namespace ibmedic
