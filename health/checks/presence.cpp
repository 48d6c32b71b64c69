// Whether each card and port that should be there is there, and up.
#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"
#include "health/checks/advice.h"
#include "health/checks/link_history.h"
#include "health/port_evidence.h"

namespace ibmedic {
namespace {

std::string state_text(const Port& port) {
  const std::string state(name_of(*port.state));
  return port.physical_state ? fmt::format("{} ({})", state, name_of(*port.physical_state)) : state;
}

std::string unbound_text(const PciFunction& card) {
  const unsigned problem = card.windows ? card.windows->problem.value_or(0) : 0;
  return "no RDMA device; " + (problem != 0 ? "Device Manager gives " + problem_text(problem)
                                            : "the PCI driver is " + card.driver.value_or("none"));
}

bool has_lost_port(const Node& node, const std::string& address) {
  return std::any_of(node.history.ports.begin(), node.history.ports.end(), [&](const auto& entry) {
    const PortRecord& record = entry.second;
    return record.card == address && record.gone_since && !record.up_as.empty();
  });
}

void report_unbound(const Node& node, const PciFunction& card, Verdict& verdict) {
  const bool lacks_only_rdma = card.vendor_id != mellanox_vendor && !card.rdma_module().empty();
  verdict.report({.subject = card.address,
                  .observed = unbound_text(card),
                  .expected = "an RDMA device (the card is on the PCI bus)",
                  .message = fmt::format("The {} at {} has no RDMA {}.", card.name(), card.address,
                                         lacks_only_rdma ? "driver" : "device"),
                  .advice = advice_for_unbound(node, card),
                  .comes_with_boot = true});
}

// The command names the maker of the cards that are left, if there are any.
std::string card_listing(const Node& node) {
  if (node.snapshot.is_windows) return "Device Manager";
  return node.cards.empty() ? "`lspci`"
                            : fmt::format("`lspci -d {:04x}:`", node.cards.front()->vendor_id);
}

std::string advice_for_shortage(const Node& node, const Pool& pool) {
  const auto is_active_ethernet = [&](const SeenPort& seen) {
    return &seen.pool == &pool && seen.port.active() && !seen.is_virtual();
  };
  std::string advice = fmt::format(
      "Compare {} with a healthy node. Reseat or replace a card that is not listed; on a cloud, "
      "redeploy the VM.",
      card_listing(node));
  if (pool.group != nullptr) {
    advice +=
        " If the card is there, as another board or under another name, add it to the "
        "group's `match`.";
  } else if (node.pools.size() > 1) {
    advice += " expect.ports counts only the ports that are in no group.";
  } else if (node.ports.empty() && !node.size_facts &&
             !names_layer(node.expect, nullptr, ethernet_layer) &&
             (!node.snapshot.cards_without_rdma.empty() ||
              std::any_of(node.other_ports.begin(), node.other_ports.end(), is_active_ethernet))) {
    advice += " Ethernet ports count only if expect.link_layers has Ethernet.";
  }
  return advice;
}

// Returns why the node's ports cannot be called healthy though none has a finding, if that is so.
std::string why_no_port_is_judged(const Node& node) {
  if (!node.ports.empty()) {
    const auto is_idle = [](const SeenPort& seen) {
      return seen.is_unasked && is_down(seen) && !seen.record.retired;
    };
    const bool are_idle = account_for_ports(node).down.empty() &&
                          std::all_of(node.ports.begin(), node.ports.end(), is_idle);
    return are_idle ? "every port is Ethernet and down, and nothing says whether one should be up: "
                      "set expect.link_layers to [Ethernet], or expect.ports to 0"
                    : "";
  }
  const auto& functions = node.snapshot.pci.or_empty();
  const auto is_left_out = [](const PciFunction& card) {
    return card.filtered_out && card.kind != PciFunction::Kind::ethernet;
  };
  return node.snapshot.devices->empty() &&
                 std::any_of(functions.begin(), functions.end(), is_left_out)
             ? "the device filter leaves out every device"
             : "";
}

}  // namespace

void judge_device_unresponsive(const Node& node, Verdict& verdict) {
  for (const Device* device : node.devices) {
    verdict.applies();
    if (device->ports || node.is_explained(device->name)) continue;
    const Error& error = device->ports.error();
    // A read that has been waiting only briefly, or that was denied permission, does not show that
    // the device is at fault.
    if (error.cause == Cause::denied ||
        (device->stuck_for && *device->stuck_for < node.limits.unresponsive_after)) {
      verdict.blind(why_missing(error, device->name));
      continue;
    }
    const std::string observed = device->stuck_for ? "a read has not returned" : error.message;
    verdict.report({.subject = device->name,
                    .observed = observed,
                    .expected = "an answer (every working device gives one)",
                    .message = fmt::format("{} does not answer: {}.", device->name, observed),
                    .advice = "Its firmware may be recovering, which takes about a minute. If it "
                              "lasts, read the kernel's log and reboot the node."});
  }
}

void judge_device_unbound(const Node& node, Verdict& verdict) {
  if (node.snapshot.pci.failed())
    return verdict.unknown(why_missing(node.snapshot.pci.error(), "the PCI bus"));
  if (!node.snapshot.devices || node.is_explained()) return;
  for (const auto& [address, error] : node.snapshot.unidentified_pci) {
    if (has_lost_port(node, address)) {
      verdict.blind(why_missing(error, address));
    } else {
      verdict.unknown(why_missing(error, address));
    }
  }
  for (const PciFunction* card : node.cards) {
    verdict.applies();
    if (!card->rdma_devices && node.device_on(*card) == nullptr)
      verdict.unknown(why_missing(card->rdma_devices.error(), card->address));
    if (!node.is_unbound(*card) || node.is_explained(card->address)) continue;
    report_unbound(node, *card, verdict);
  }
  for (const PciFunction* card : account_for_ports(node).driverless)
    report_unbound(node, *card, verdict);
}

void judge_device_missing(const Node& node, Verdict& verdict) {
  const Snapshot& snapshot = node.snapshot;
  if (const auto& size = snapshot.azure.or_empty().vm_size; size.failed() && node.vm_size.empty())
    verdict.blind(why_missing(size.error(), "the VM size"));
  if (!snapshot.devices) {
    if (node.expects_ports()) verdict.blind(why_missing(snapshot.devices.error(), "the devices"));
    return;
  }
  if (node.expects_ports() || !node.devices.empty()) verdict.applies();

  const PortAccounting& accounting = account_for_ports(node);
  for (const PortRecord* record : accounting.vanished) {
    verdict.report(
        {.subject = record->card,
         .observed = "not on the PCI bus",
         .expected = fmt::format("a card (it was here as {})", record->device),
         .message = fmt::format("The card at {}, which was {}, is gone from the PCI bus.",
                                record->card, record->device),
         .advice = fmt::format("Power the node off and on; then reseat or replace the card. If it "
                               "was taken out on purpose, run `ibmedic ack {}`.",
                               shell_word(record->card)),
         .comes_with_boot = true});
  }
  if (node.is_explained()) return;
  for (const auto& [pool, wanted, lacking] : accounting.shortages) {
    const std::string have = count_of(wanted - lacking, "port");
    const std::string owner = pool->group != nullptr ? "group " + pool->group->name : "node";
    verdict.report(
        {.subject = pool->subject(),
         .observed = have,
         .expected = fmt::format("{} ({})", count_of(wanted, "port"), pool->ports->source),
         .message = fmt::format("Cards are missing: the {} has {} of the {} expected.", owner, have,
                                wanted),
         .advice = advice_for_shortage(node, *pool),
         .comes_with_boot = true});
  }
}

void judge_wrong_link_layer(const Node& node, Verdict& verdict) {
  if (!node.ports.empty() || (node.expects_ports() && node.snapshot.devices)) verdict.applies();
  for (const auto& [seen, evidence, at_most] : account_for_ports(node).wrong_layer) {
    const std::string& layer = *seen->port.link_layer;
    const bool wants_infiniband = layer != infiniband_layer;
    const std::string_view wanted = wants_infiniband ? infiniband_layer : ethernet_layer;
    verdict.report(
        {.subject = seen->subject,
         .observed = layer,
         .expected = fmt::format("{} ({})", wanted, evidence),
         .message = fmt::format("{} is set to {}, not {}.", seen->link(), layer, wanted),
         .advice = fmt::format(
             "Run `{} set LINK_TYPE_P{}={}` ({}), then reboot.",
             node.snapshot.is_windows
                 ? "mlxconfig -d DEVICE"
                 : "mstconfig -d " +
                       shell_word(seen->device.pci_address.value_or(seen->device.name)),
             seen->connector(), wants_infiniband ? 1 : 2,
             node.snapshot.is_windows ? "`mst status` lists the devices" : "or mlxconfig")});
  }
}

void judge_port_down(const Node& node, Verdict& verdict) {
  if (!node.snapshot.devices)
    return verdict.blind(why_missing(node.snapshot.devices.error(), "the list of devices"));
  if (const std::string reason = why_no_port_is_judged(node); !reason.empty())
    verdict.blind(reason);
  for (const PciFunction* card : node.cards) {
    if (card->is_lent) verdict.unknown(card->address + " is lent to another network namespace");
  }
  for (const Device* device : node.devices) {
    if (!device->ports) verdict.blind(why_missing(device->ports.error(), device->name));
  }
  for (const SeenPort& seen : node.ports) {
    verdict.applies();
    if (is_link_up(seen.port)) verdict.sound(seen.subject);
    if (!seen.port.state)
      verdict.blind(why_missing(seen.port.state.error(), "the state of " + seen.subject));
  }

  for (const auto& [seen, evidence, at_most] : account_for_ports(node).down) {
    if (node.is_explained(seen->device.name)) continue;
    const std::uint64_t flaps = recent_flaps(node, seen->record);
    const std::string reason = logged_reason_for_down(node, *seen);
    verdict.report({.subject = seen->subject,
                    .observed = state_text(seen->port),
                    .expected = fmt::format("ACTIVE ({})", evidence),
                    .message = fmt::format(
                        "{} is down{}{}.", seen->link(),
                        flaps > 1 ? fmt::format(", and has gone down {} times lately", flaps) : "",
                        reason.empty() ? "" : ": " + reason),
                    .advice = advice_for_down(node, *seen),
                    .at_most = at_most,
                    .comes_with_boot = !seen->record.up_since_boot});
  }
}

}  // namespace ibmedic
