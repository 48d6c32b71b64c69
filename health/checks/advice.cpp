#include "health/checks/advice.h"

#include <fmt/core.h>

#include "base/words.h"

namespace ibmedic {
namespace {

// The modules without which the card has no RDMA device, in the order of loading.
Strings modules_for(const PciFunction& card) {
  const std::string rdma(card.rdma_module());
  if (card.model() != nullptr) return {std::string(card.model()->module), rdma};
  if (card.vendor_id == mellanox_vendor) return {"mlx5_core", "mlx5_ib"};
  return rdma.empty() ? Strings() : Strings{rdma};
}

// The line in which the kernel gave up its latest try to start the card, or null.
const KernelEvent* failed_probe_of(const Node& node, const PciFunction& card) {
  if (card.driver) return nullptr;
  for (const KernelEvent& event : node.snapshot.kernel_events.or_empty()) {
    if (event.pci_address == card.address && event.rule->event == "probe_failed") return &event;
  }
  return nullptr;
}

std::string advice_for_windows_card(const CardDriver& driver) {
  if (driver.problem.is(problem_needs_restart)) return "Reboot the node.";
  if (driver.problem.is(problem_disabled)) return "Enable it in Device Manager.";
  return "Read the driver's events in the System log; then reboot, or install the driver again.";
}

std::string advice_for_unloaded(const Node& node, const std::string& module) {
  const auto [cause, advice] = why_not_loaded(node, module);
  return fmt::format("{} is not loaded{}{}. {}", module, cause.empty() ? "" : ": ", cause, advice);
}

}  // namespace

bool is_nvidia_card(const Node& node, const Device& device) {
  if (const PciFunction* card = node.card_of(device)) return card->vendor_id == mellanox_vendor;
  return card_model_of(device) != nullptr || device.driver.or_empty().starts_with("mlx");
}

bool is_hosted(const Device& device, const CardModel* model) {
  constexpr std::string_view drivers_of_guests[] = {"efa", "mana", "erdma", "iavf", "vmw_pvrdma"};
  return (model != nullptr && model->is_virtual) ||
         contains(drivers_of_guests, device.driver.or_empty());
}

bool is_software_device(const Device& device) {
  return device.pci_address.absent() && device.firmware_version.absent();
}

std::string advice_for_unbound(const Node& node, const PciFunction& card) {
  if (card.windows) return advice_for_windows_card(*card.windows);
  const auto& loaded = node.snapshot.driver.or_empty().modules;
  const Strings modules = modules_for(card);
  for (const std::string& module : modules) {
    // Whatever the list of modules says, one that drives the card is there.
    if (loaded && !contains(*loaded, module) && !card.driver.is(module))
      return advice_for_unloaded(node, module);
  }
  if (const KernelEvent* probe = failed_probe_of(node, card)) {
    return fmt::format(
        "The driver tried to start the card, and {}. `dmesg | grep {}` has the cause in the lines "
        "before that. Power the node off and on, since loading the driver again seldom helps.",
        probe->detail(), shell_word(card.address));
  }
  if (card.vendor_id != mellanox_vendor && card.kind == PciFunction::Kind::ethernet && loaded &&
      !modules.empty() && !card.driver.is(modules.back())) {
    return fmt::format(
        "{} is loaded and has not taken the card on. Check that RDMA is switched on in the card's "
        "firmware settings, and that its Ethernet driver is of the same release; see `dmesg | grep "
        "{}`.",
        modules.back(), card.address);
  }
  return fmt::format(
      "The driver has not taken the card on, or has given it up. See `dmesg | grep {}`; then "
      "reload the driver or reboot.",
      shell_word(card.address));
}

std::string advice_for_firmware(const Node& node, const Device& device) {
  const PciFunction* card = node.card_of(device);
  if (is_hosted(device, card != nullptr ? card->model() : card_model_of(device)))
    return "The firmware is the host's, and cannot be updated from here: ask the node's provider.";
  return fmt::format(
      "Update the firmware with {} while the node is idle, then reboot. ibmedic never flashes a "
      "card.",
      is_nvidia_card(node, device) ? "mlxfwmanager or mstflint" : "its maker's tool");
}

std::string advice_for_bad_link(const SeenPort& seen) {
  if (is_hosted(seen.device, seen.model)) return std::string(hosted_link_advice);
  if (is_software_device(seen.device))
    return "Look at the network interface under it, which `rdma link` names, and at its path.";
  return "Reseat the cable and clean its connectors, or replace it; then try another switch port.";
}

std::string advice_for_saturated(const Node& node, const SeenPort& seen) {
  if (is_hosted(seen.device, seen.model)) return "Only the host can reset these counters.";
  if (node.snapshot.is_windows)
    return "Find out why they rose, then reset them with `perfquery -R` from any node of the "
           "fabric.";
  std::string way = fmt::format("with `perfquery -R -C {} -P {}`", shell_word(seen.device.name),
                                seen.port.number);
  if (is_omni_path(seen.device)) way = "with `opapmaquery -o clearportstatus`";
  if (seen.port.link_layer.is(ethernet_layer)) way = "by a reboot";
  return fmt::format("Find out why they rose, then reset them {}. ibmedic never resets a counter.",
                     way);
}

}  // namespace ibmedic
