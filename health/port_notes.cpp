#include "health/port_notes.h"

#include <fmt/core.h>

#include "health/port_accounting.h"

namespace ibmedic {
namespace {

template <class Test>
bool any_fabric_port(const Node& node, Test test) {
  return std::any_of(node.ports.begin(), node.ports.end(), test) ||
         std::any_of(node.other_ports.begin(), node.other_ports.end(), test) ||
         std::any_of(node.ignored_ports.begin(), node.ignored_ports.end(), test);
}

Strings unmatched_entries(const Node& node, const PortMatch& match) {
  Strings entries;
  const auto look_for = [&](const std::string& entry, auto fits) {
    if (!any_fabric_port(node, fits)) entries.push_back(entry);
  };
  for (const Pattern& pattern : match.devices) {
    look_for("device " + quote(pattern.text().substr(0, pattern.text().rfind("(?![0-9])"))),
             [&](const SeenPort& seen) { return pattern.matches(seen.device.name); });
  }
  for (const std::string& address : match.pci_addresses) {
    look_for("pci_address " + address,
             [&](const SeenPort& seen) { return seen.device.pci_address.is(address); });
  }
  for (const std::string& board : match.board_ids) {
    look_for("board_id " + board, [&](const SeenPort& seen) {
      return to_lower(seen.device.board_id.or_empty()) == to_lower(board);
    });
  }
  for (const int number : match.ports) {
    look_for(fmt::format("port {}", number),
             [&](const SeenPort& seen) { return static_cast<int>(seen.port.number) == number; });
  }
  return entries;
}

void note_groups(const Node& node, Strings& notes) {
  for (const Pool& pool : node.pools) {
    const bool has_ports =
        any_fabric_port(node, [&](const SeenPort& seen) { return &seen.pool == &pool; });
    if (pool.group == nullptr) {
      if (!has_ports && node.pools.size() > 1 &&
          (node.expect.rate_gbps || !node.expect.pkeys.empty())) {
        notes.emplace_back(
            "expect.rate_gbps and expect.pkeys are for the ports in no group, and there is none. "
            "Give each group its own.");
      }
      continue;
    }
    const Strings entries = unmatched_entries(node, pool.group->match);
    if (!entries.empty()) {
      notes.push_back(fmt::format("In the port group {}, no port of this node matches {}.",
                                  pool.group->name, join(entries, ", ")));
    } else if (!has_ports) {
      notes.push_back(fmt::format(
          "The port group {} has no port: none matches all of its keys, or an earlier group has "
          "taken those that do.",
          pool.group->name));
    }
  }
}

void note_unasked(const Node& node, Strings& notes) {
  const auto is_unasked = [](std::string_view layer) {
    return
        [layer](const SeenPort& seen) { return seen.is_unasked && seen.port.link_layer.is(layer); };
  };
  if (any_fabric_port(node, is_unasked(ethernet_layer))) {
    notes.emplace_back(
        "The node has no InfiniBand, so its Ethernet ports are judged by their past and by each "
        "other. To have them judged in full, set expect.link_layers to [Ethernet] with "
        "expect.ports, or use `ibmedic baseline`.");
  }
  const auto has_fixed_state = [](const SeenPort& seen) {
    return seen.port.link_layer.is(unknown_layer);
  };
  if (std::any_of(node.ports.begin(), node.ports.end(), has_fixed_state)) {
    notes.emplace_back(
        "The driver gives these cards no link layer, and shows their ports as active whatever "
        "their links do. Only their presence can be judged.");
  }
}

}  // namespace

Strings notes_on_ports(const Node& node) {
  if (!node.snapshot.devices) return {};
  Strings notes = account_for_ports(node).notes;
  note_groups(node, notes);
  note_unasked(node, notes);
  Strings lent;
  for (const PciFunction* card : node.cards) {
    if (card->is_lent) lent.push_back(card->address);
  }
  if (!lent.empty()) {
    notes.push_back(fmt::format(
        "Lent to another network namespace, such as a pod's: {}. Such a card counts as present, "
        "and its link cannot be seen.",
        join(lent, ", ")));
  }
  return notes;
}

}  // namespace ibmedic
