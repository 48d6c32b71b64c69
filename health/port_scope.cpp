#include "health/port_scope.h"

#include <functional>
#include <utility>

namespace ibmedic {
namespace {

template <class Entry, class Value, class Fits>
std::optional<bool> any_entry_fits(const std::vector<Entry>& entries,
                                   const std::optional<Value>& value, Fits fits) {
  if (entries.empty()) return true;
  if (!value) return std::nullopt;
  return std::any_of(entries.begin(), entries.end(),
                     [&](const Entry& entry) { return fits(entry, *value); });
}

std::optional<bool> match_fits(const PortMatch& match, const PortTraits& traits) {
  const std::optional<bool> answers[] = {
      match.pci_addresses.empty() || contains(match.pci_addresses, traits.pci_address),
      any_entry_fits(match.devices, traits.device, std::mem_fn(&Pattern::matches)),
      any_entry_fits(
          match.board_ids, traits.board_id,
          [](const auto& one, const auto& other) { return to_lower(one) == to_lower(other); }),
      any_entry_fits(match.ports, traits.number,
                     [](int one, unsigned other) { return std::cmp_equal(one, other); })};
  if (contains(answers, false)) return false;
  return contains(answers, std::nullopt) ? std::nullopt : std::optional(true);
}

// Hyper-V gives each function a PCI domain of its own. On Azure an Ethernet one is accelerated
// networking, which the host takes away and gives back as it likes.
bool is_passed_by_hyper_v(std::string_view address) {
  return is_pci_address(address) && !address.starts_with("0000:") && has_text(address, ":00:");
}

bool shows_infiniband(const Snapshot& snapshot) {
  for (const Device& device : snapshot.devices.or_empty()) {
    if (device.role != DeviceRole::fabric) continue;
    for (const Port& port : device.ports.or_empty()) {
      if (port.link_layer.is(infiniband_layer)) return true;
    }
  }
  const auto& cards = snapshot.pci.or_empty();
  return std::any_of(cards.begin(), cards.end(), [](const PciFunction& card) {
    return card.kind != PciFunction::Kind::ethernet &&
           (card.rdma_devices.or_empty().empty() || card.filtered_out);
  });
}

}  // namespace

std::optional<const PortGroup*> find_group(const Expectations& expect, const PortTraits& traits) {
  for (const PortGroup& group : expect.port_groups) {
    const auto fits = match_fits(group.match, traits);
    if (!fits) return std::nullopt;
    if (*fits) return &group;
  }
  return nullptr;
}

const PortGroup* group_of(const Expectations& expect, const Device& device, const Port& port) {
  if (expect.port_groups.empty() || device.role != DeviceRole::fabric) return nullptr;
  return find_group(expect, {device.name, device.pci_address.or_empty(), device.board_id.or_empty(),
                             port.number})
      .value_or(nullptr);
}

std::string_view group_name_of(const Expectations& expect, const Device& device, const Port& port) {
  if (device.role != DeviceRole::fabric) return management_group;
  const PortGroup* group = group_of(expect, device, port);
  return group != nullptr ? std::string_view(group->name) : "";
}

bool names_layer(const Expectations& expect, const PortGroup* group, std::string_view link_layer) {
  return group != nullptr && !group->link_layer.empty() ? link_layer == group->link_layer
                                                        : expect.judges(link_layer);
}

std::string vm_size_of(const Snapshot& snapshot, const Expectations& expect) {
  return expect.vm_size.empty() ? snapshot.azure.or_empty().vm_size.or_empty() : expect.vm_size;
}

PortScope::PortScope(const Snapshot& snapshot, const HealthSettings& settings)
    : expect_(settings.expect) {
  has_no_infiniband_ = !expect_.link_layers && !expect_.ports && !snapshot.is_windows &&
                       vm_size_of(snapshot, expect_).empty() && !shows_infiniband(snapshot);
  for (const PortGroup& group : expect_.port_groups) {
    if (group.link_layer.empty()) without_infiniband_.push_back(&group);
  }
  if (without_infiniband_.empty()) return;
  for (const Device& device : snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      if (port.link_layer.is(infiniband_layer))
        std::erase(without_infiniband_, group_of(expect_, device, port));
    }
  }
}

bool PortScope::asks_for(const PortGroup* group, std::string_view link_layer) const {
  if (group != nullptr && group->ignore) return false;
  return names_layer(expect_, group, link_layer) || contains(without_infiniband_, group);
}

bool PortScope::judges_unasked(std::string_view link_layer, std::string_view pci_address) const {
  return has_no_infiniband_ && link_layer != infiniband_layer && !is_passed_by_hyper_v(pci_address);
}

bool PortScope::judges(const Device& device, const Port& port) const {
  if (device.role != DeviceRole::fabric || !port.link_layer) return false;
  const PortGroup* group = group_of(expect_, device, port);
  return asks_for(group, *port.link_layer) ||
         (group == nullptr && judges_unasked(*port.link_layer, device.pci_address.or_empty()));
}

}  // namespace ibmedic
