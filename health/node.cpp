#include "health/node.h"

#include <fmt/core.h>

#include "model/device_roles.h"

namespace ibmedic {

unsigned connector_at(std::string_view address, unsigned port) {
  return port + (is_pci_address(address) ? address.back() - '0' : 0);
}

unsigned SeenPort::connector() const {
  return is_virtual() ? port.number : connector_at(device.pci_address.or_empty(), port.number);
}

bool SeenPort::is_like(const SeenPort& other) const {
  return device.board_id.or_empty() == other.device.board_id.or_empty() &&
         device.hca_type.or_empty() == other.device.hca_type.or_empty() &&
         port.link_layer == other.port.link_layer && connector() == other.connector();
}

std::string Pool::key(std::string_view name) const {
  return group != nullptr ? fmt::format("{} of the group {}", name, group->name)
                          : fmt::format("expect.{}", name);
}

Node::Node(const Snapshot& seen, const History& past, const HealthSettings& health,
           RepairStatus beside)
    : snapshot(seen),
      history(past),
      settings(health),
      expect(health.expect),
      limits(health.thresholds),
      repair(beside),
      now(seen.taken_at.steady),
      scope(seen, health),
      vm_size(vm_size_of(seen, health.expect)),
      size_facts(find_vm_size(vm_size, health.vm_sizes)) {
  const Driver& driver = snapshot.driver.or_empty();
  is_network_direct = size_facts.value_or(VmSize()).network_direct ||
                      snapshot.azure.or_empty().host_driver_version ||
                      expect.driver.flavor == Flavor::network_direct ||
                      (driver.loaded && driver.loaded->flavor == Flavor::network_direct);
  is_driver_external =
      expect.driver.owner ? expect.driver.owner == DriverOwner::external : driver.from_container;
  index_devices();
  make_pools();
  pick_ports();
  expect_size();
  for (const PciFunction& card : snapshot.pci.or_empty()) {
    if (is_judged(card)) cards.push_back(&card);
  }
  // Another maker's card needs no RDMA device, unless it has had one that was in use.
  for (const PciFunction& card : snapshot.cards_without_rdma) {
    const auto record = history.ports.find(card.address + "/1");
    if (record != history.ports.end() && was_judged(record->second)) cards.push_back(&card);
  }
}

void Node::index_devices() {
  for (const Device& device : snapshot.devices.or_empty()) {
    devices_by_name_.emplace(device.name, &device);
    if (!device.pci_address) {
      devices_without_address_.push_back(&device);
    } else if (!device.is_secondary) {
      devices_by_address_.emplace(*device.pci_address, &device);
    }
  }
}

void Node::make_pools() {
  const auto add = [&](const PortGroup* group, const auto& keys) {
    Pool& pool = pools.emplace_back(Pool{group});
    if (pool.is_ignored()) return;
    if (keys.ports) pool.ports = {*keys.ports, pool.key("ports")};
    if (keys.rate_gbps) pool.gbps = {*keys.rate_gbps, pool.key("rate_gbps")};
    pool.pkeys = {keys.pkeys, pool.key("pkeys")};
  };
  for (const PortGroup& group : expect.port_groups) add(&group, group);
  add(nullptr, expect);
}

// A VM size describes the InfiniBand ports of the whole node, whichever groups they are in.
void Node::expect_size() {
  if (!size_facts) return;
  const std::string source = "the VM size " + vm_size;
  int grouped = 0;
  for (Pool& pool : pools) {
    if (pool.group != nullptr && scope.asks_for(pool.group, ethernet_layer)) continue;
    if (!pool.gbps && size_facts->rate_gbps) pool.gbps = {*size_facts->rate_gbps, source};
    if (pool.group == nullptr) break;
    const auto is_its = [&](const SeenPort& seen) {
      return &seen.pool == &pool && seen.port.link_layer.is(infiniband_layer);
    };
    const auto& own = pool.is_ignored() ? ignored_ports : ports;
    grouped += std::max(pool.ports.value_or(Expected<int>()).value,
                        static_cast<int>(std::count_if(own.begin(), own.end(), is_its)));
  }
  if (!pools.back().ports && size_facts->ports)
    pools.back().ports = {std::max(0, *size_facts->ports - grouped), source};
}

// Says for a device whose link layer cannot be read whether its ports would be judged.
bool Node::may_be_judged(const Device& device, const PciFunction* card,
                         const CardModel* model) const {
  const bool is_ethernet = (card != nullptr && card->kind == PciFunction::Kind::ethernet) ||
                           (model != nullptr && !model->does_infiniband);
  const Pool* pool = pool_of_card(identity_of(device));
  const PortGroup* group = pool != nullptr ? pool->group : nullptr;
  if (pool != nullptr && pool->is_ignored()) return false;
  const auto may_take_it = [&](const PortGroup& other) {
    return pool == nullptr && !other.ignore && other.link_layer == ethernet_layer;
  };
  return !is_ethernet || scope.asks_for(group, ethernet_layer) ||
         std::any_of(expect.port_groups.begin(), expect.port_groups.end(), may_take_it) ||
         scope.judges_unasked(ethernet_layer, device.pci_address.or_empty());
}

void Node::pick_ports() {
  static const PortRecord no_record;
  for (const Device& device : snapshot.devices.or_empty()) {
    // Virtual functions that a host lends to its guests are not judged. They are down while no
    // guest uses them.
    const PciFunction* card = card_of(device);
    if (device.role != DeviceRole::fabric || (card != nullptr && card->has_parent_function))
      continue;
    const CardModel* model = card != nullptr ? card->model() : card_model_of(device);

    const std::size_t before = ports.size();
    for (const Port& port : device.ports.or_empty()) {
      const auto known = history.ports.find(identity_of(device, port.number));
      const PortRecord& record = known == history.ports.end() ? no_record : known->second;
      const Pool& pool = pool_of(group_of(expect, device, port));
      // A port that has been InfiniBand is taken for RoCE only if the config says so.
      const bool is_switched = record.up_as == infiniband_layer && port.link_layer &&
                               !names_layer(expect, pool.group, *port.link_layer);
      const bool is_asked = port.link_layer
                                ? !is_switched && scope.asks_for(pool.group, *port.link_layer)
                                : may_be_judged(device, card, model);
      const bool is_unasked = !is_asked && !is_switched && pool.group == nullptr &&
                              port.link_layer &&
                              scope.judges_unasked(*port.link_layer, device.pci_address.or_empty());
      auto& list = pool.is_ignored() ? ignored_ports : is_asked || is_unasked ? ports : other_ports;
      list.push_back({device, port, record, model, ibmedic::subject_of(device, port),
                      fabric_view_of(snapshot, device, port), pool, is_unasked});
    }
    if (ports.size() > before || (!device.ports && may_be_judged(device, card, model)))
      devices.push_back(&device);
  }
}

bool Node::is_judged(const PciFunction& card) const {
  // These drivers hold a card for a guest, so the host has no RDMA device on it.
  const std::string& driver = card.driver.or_empty();
  if (card.filtered_out || card.has_parent_function || has_text(driver, "vfio") ||
      driver == "pci-stub" || driver == "pciback")
    return false;
  if (const Device* device = device_on(card)) return std::ranges::binary_search(devices, device);

  const auto& all = snapshot.devices.or_empty();
  const auto is_in_slot = [&](const Device& device) {
    return slot_of(device.pci_address.or_empty()) == slot_of(card.address);
  };
  const auto neighbour = std::find_if(all.begin(), all.end(), is_in_slot);
  if (neighbour != all.end() && neighbour->role == DeviceRole::switch_management) return false;
  // Bonded Ethernet ports share the RDMA device of their card's first function.
  const bool is_ethernet = card.kind == PciFunction::Kind::ethernet;
  if (is_ethernet && neighbour != all.end() && !neighbour->ports.or_empty().empty() &&
      neighbour->ports->front().bond)
    return false;

  for (const auto& [identity, record] : history.ports) {
    if (record.card == card.address && !record.up_as.empty()) return was_judged(record);
  }
  const std::string_view layer = is_ethernet ? ethernet_layer : infiniband_layer;
  if (is_ethernet && neighbour != all.end()) return false;
  if (const Pool* pool = pool_of_card(card.address)) return scope.asks_for(pool->group, layer);
  return std::any_of(pools.begin(), pools.end(),
                     [&](const Pool& pool) { return names_layer(expect, pool.group, layer); });
}

bool Node::expects_ports() const {
  return std::any_of(pools.begin(), pools.end(),
                     [](const Pool& pool) { return pool.ports.has_value(); });
}

const Pool& Node::pool_of(const PortGroup* group) const {
  return group != nullptr ? pools[group - expect.port_groups.data()] : pools.back();
}

const Pool* Node::pool_of(const PortRecord& record) const {
  const auto group =
      find_group(expect, {record.device, record.card, record.board_id, record.number});
  return group ? &pool_of(*group) : nullptr;
}

const Pool* Node::pool_of_card(const std::string& identity) const {
  // Of a card's ports, one that has been up matters most.
  const Pool* found = nullptr;
  for (auto entry = history.ports.lower_bound(identity + "/");
       entry != history.ports.end() && entry->second.card == identity; ++entry) {
    if (found == nullptr || (found->is_ignored() && !entry->second.up_as.empty()))
      found = pool_of(entry->second);
  }
  if (found != nullptr) return found;
  const auto group = find_group(expect, {.pci_address = identity});
  return group ? &pool_of(*group) : nullptr;
}

bool Node::was_judged(const PortRecord& record) const {
  const Pool* pool = pool_of(record);
  if (record.up_as.empty() || pool == nullptr || is_bridge_board(record.board_id)) return false;
  return scope.asks_for(pool->group, record.up_as) ||
         (pool->group == nullptr && scope.judges_unasked(record.up_as, record.card));
}

Severity Node::most_severe_on(const std::string& subject) const {
  if (pools.size() == 1) return Severity::critical;
  std::optional<Severity> most;
  const auto take = [&](const Pool* pool) {
    if (pool != nullptr) most = std::max(most.value_or(Severity::info), pool->most_severe());
  };
  for (const Pool& pool : pools) {
    if (pool.subject() == subject) take(&pool);
  }
  for (const auto* list : {&ports, &other_ports}) {
    for (const SeenPort& seen : *list) {
      const bool is_of_card = seen.device.name == subject || seen.device.pci_address.is(subject);
      if (seen.subject == subject || (is_of_card && list == &ports)) take(&seen.pool);
    }
  }
  for (const IpoibInterface& interface : snapshot.ipoib.or_empty()) {
    const SeenPort* seen = interface.name == subject ? port_under(interface) : nullptr;
    if (seen != nullptr) take(&seen->pool);
  }
  for (const Device* device : devices) {
    if (!device->ports && device->name == subject) take(pool_of_card(identity_of(*device)));
  }
  if (!most && is_pci_address(subject)) take(pool_of_card(subject));
  return most.value_or(Severity::critical);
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
  const auto known = devices_by_address_.find(card.address);
  const Device* first = known != devices_by_address_.end() ? known->second : nullptr;
  if (devices_without_address_.empty()) return first;
  for (const std::string& name : card.rdma_devices.or_empty()) {
    const auto named = devices_by_name_.find(name);
    if (named == devices_by_name_.end()) continue;
    const Device* device = named->second;
    if (!device->pci_address && !device->is_secondary && (first == nullptr || device < first))
      first = device;
  }
  return first;
}

const PciFunction* Node::card_of(const Device& device) const {
  if (device.pci_address) return function_of(snapshot, device);
  for (const PciFunction& card : snapshot.pci.or_empty()) {
    if (contains(card.rdma_devices.or_empty(), device.name)) return &card;
  }
  return nullptr;
}

std::string Node::subject_of(const PciFunction& card) const {
  const Device* device = device_on(card);
  return device != nullptr ? device->name : card.address;
}

bool Node::is_unbound(const PciFunction& card) const {
  if (!snapshot.devices || !card.rdma_devices || card.is_lent || device_on(card) != nullptr)
    return false;
  // A device that does not say where it sits may be on this card.
  return std::ranges::none_of(devices_without_address_, [&](const Device* device) {
    return card_of(*device) == nullptr &&
           (device->stuck_for ||
            (card.model() != nullptr && card_model_of(*device) == card.model()));
  });
}

const SeenPort* Node::port_under(const IpoibInterface& interface) const {
  const auto device = devices_by_name_.find(interface.device);
  if (device == devices_by_name_.end()) return nullptr;
  for (const SeenPort& seen : ports_of(*device->second)) {
    if (seen.port.number == interface.port) return &seen;
  }
  return nullptr;
}

// The ports are in the order of their devices in the snapshot.
std::span<const SeenPort> Node::ports_of(const Device& device) const {
  const auto device_of = [](const SeenPort& seen) { return &seen.device; };
  return {std::ranges::lower_bound(ports, &device, {}, device_of),
          std::ranges::upper_bound(ports, &device, {}, device_of)};
}

}  // namespace ibmedic
