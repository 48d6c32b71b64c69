#include "model/kernel_log.h"

#include "base/text.h"

namespace ibmedic {

std::span<const KernelRule> kernel_rules() {
  using enum KernelEventKind;
  // "ACCESS_REG ... failed" is left out on purpose: reading a counter can cause it.
  static constexpr KernelRule rules[] = {
      {"health recovery succeeded", recovery, "recovered", "the driver recovered the card"},
      {"device was reset successfully", recovery, "recovered", "the driver reset the card"},
      {": firmware version: ", start, "started", "the driver started the card"},
      {"Gb/s available PCIe bandwidth", start, "started", "the driver started the card"},
      {"Fatal error ", fault, "fatal_error", "the driver found a fatal error"},
      {"device's health compromised", fault, "heartbeat_lost", "the firmware's heartbeat stopped"},
      {"unrecoverable hardware error", fault, "fatal_error", "an unrecoverable hardware error"},
      {"HW fatal error", fault, "fatal_error", "a fatal hardware error"},
      {"Internal error detected", fault, "fatal_error", "the card reported an internal error"},
      {"Internal error mark was detected", fault, "fatal_error",
       "the card reported an internal error"},
      {"handling bad device here", fault, "fatal_error", "the driver is resetting the card"},
      {"device is going to be reset", fault, "fatal_error", "the driver is resetting the card"},
      {"PCI slot is unavailable", fault, "pci_lost", "the card does not answer on PCI"},
      {"PCI can't be accessed", fault, "pci_lost", "the card does not answer on PCI"},
      {"mlx4_pci_err_detected was called", fault, "pci_lost", "a PCI error stopped the card"},
      {"Enter, pci channel state", fault, "pci_lost", "a PCI error stopped the card"},
      {"health recovery failed", fault, "recovery_failed", "the driver could not recover the card"},
      {"health recovery flow aborted", fault, "recovery_failed",
       "the driver could not recover the card"},
      {"Driver is in error state", fault, "recovery_failed", "the driver gave the card up"},
      {"Fail to reset HCA", fault, "recovery_failed", "the driver could not reset the card"},
      {"state, aborting", fault, "start_failed", "the firmware did not start"},
      {"Will cause a leak of a command resource", timeout, "command_timeout",
       "a firmware command timed out"},
      {"No done completion", timeout, "command_timeout", "a firmware command timed out"},
      {"timeout while waiting for command semaphore", timeout, "command_timeout",
       "a firmware command timed out"},
      {"timed out (go bit not cleared)", timeout, "command_timeout",
       "a firmware command timed out"},
      {"communication channel command", timeout, "command_timeout", "a firmware command timed out"},
      {"High temperature", heat, "high_temperature", "the card reported a high temperature"},
      {"Cable error, High Temperature", heat, "high_temperature", "a cable's module is too hot",
       CableState::faulty},
      {"Temperature Threshold was reached", heat, "high_temperature",
       "the card reported a high temperature"},
      {"Health issue observed", warning, "firmware_issue", "the firmware reported a health issue"},
      {"firmware internal error", warning, "firmware_issue", "an error inside the firmware"},
      {" synd 0x", warning, "firmware_issue", "the firmware reported a health issue"},
      {"EQ overrun", warning, "firmware_issue", "an event queue overran"},
      {"Port module event[error]", warning, "cable_error", "a cable or its module is faulty",
       CableState::faulty},
      {"Bad cable detected", warning, "cable_error", "a cable is faulty", CableState::faulty},
      {"Unsupported cable detected", warning, "cable_error", "a cable is not supported",
       CableState::faulty},
      {"Cable unplugged", remark, "cable_unplugged", "the cable is unplugged",
       CableState::unplugged},
      {"Cable plugged", remark, "cable_plugged", "a cable was plugged in", CableState::plugged},
      {"_core failed with error", remark, "probe_failed", "the driver could not start the card"},
      {": probe of ", remark, "probe_failed", "the driver could not start the card"},
      {"insufficient power on the PCIe slot", power, "insufficient_power",
       "the slot offers less power than the card asks for"},
  };
  return rules;
}

std::string KernelEvent::detail() const {
  for (const std::string_view start : {"Cable error", "synd 0x", "failed with error"}) {
    if (const auto at = line.find(start); at != std::string::npos) return line.substr(at);
  }
  return {};
}

std::optional<unsigned> KernelEvent::port() const {
  constexpr std::string_view label = " on port ";
  const auto at = line.find(label);
  if (at == std::string::npos) return std::nullopt;
  const auto number = parse_decimal(line.substr(at + label.size()));
  return number ? std::optional(static_cast<unsigned>(*number)) : std::nullopt;
}

}  // namespace ibmedic
