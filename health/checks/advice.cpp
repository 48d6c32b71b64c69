#include "health/checks/advice.h"

#include <fmt/core.h>

namespace ibmedic {

std::string logged_reason_for_down(const Node& node, const SeenPort& seen) {
  for (const KernelEvent& event : node.snapshot.kernel_events.or_empty()) {
    if (seen.device.pci_address.is(event.pci_address) && event.rule->event == "cable_error")
      return fmt::format("the kernel logged that {}", event.rule->meaning);
  }
  return {};
}

std::string advice_for_down(const Node& node, const SeenPort& seen) {
  const bool is_disabled = seen.port.physical_state.is(PhysicalState::disabled);
  if (node.snapshot.is_windows && is_disabled)
    return "Its adapter is disabled: run `Enable-NetAdapter`.";
  if (node.found(CheckId::opensm_stopped)) return "Mend opensm_stopped first.";
  if (seen.is_virtual())
    return "The cable and the switch are the host's: report the node to its provider, or redeploy "
           "it.";
  if (is_disabled)
    return "The port is switched off, or its cable's module is not recognised. Enable it, or "
           "replace the cable.";
  return fmt::format(
      "Check the cable at both ends and the switch port.{} If it was pulled on purpose, run "
      "`ibmedic "
      "ack {}`.",
      node.snapshot.is_windows
          ? " Windows shows a link without a subnet manager as down too, so check that one runs."
          : "",
      seen.subject);
}

std::string advice_for_unbound(const Node& node, const PciFunction& card) {
  if (card.windows && card.windows->problem.is(problem_needs_restart)) return "Reboot the node.";
  if (card.windows)
    return card.windows->problem.is(problem_disabled)
               ? "Enable it in Device Manager."
               : "Read the driver's events in the System log; then reboot, or install the driver "
                 "again.";
  const auto& modules = node.snapshot.driver.or_empty().modules;
  if (card.model() != nullptr && modules) {
    const std::string core(card.model()->module);
    for (const std::string& module : {core, core.substr(0, 4) + "_ib"}) {
      if (!contains(*modules, module))
        return fmt::format("{0} is not loaded: run `modprobe {0}`, or start openibd.", module);
    }
  }
  return fmt::format(
      "The driver has not taken the card on, or has given it up. See `dmesg | grep {}`; then "
      "reload the driver or reboot.",
      card.address);
}

}  // namespace ibmedic
