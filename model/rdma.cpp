#include "model/rdma.h"

#include <fmt/core.h>

#include <algorithm>

namespace ibmedic {

std::string_view name_of(PortState state) {
  switch (state) {
    case PortState::down: return "DOWN";
    case PortState::init: return "INIT";
    case PortState::armed: return "ARMED";
    case PortState::active: return "ACTIVE";
    case PortState::active_defer: return "ACTIVE_DEFER";
  }
  return "UNKNOWN";
}

std::string_view name_of(PhysicalState state) {
  switch (state) {
    case PhysicalState::sleep: return "Sleep";
    case PhysicalState::polling: return "Polling";
    case PhysicalState::disabled: return "Disabled";
    case PhysicalState::training: return "Training";
    case PhysicalState::link_up: return "LinkUp";
    case PhysicalState::error_recovery: return "ErrorRecovery";
    case PhysicalState::phy_test: return "PhyTest";
  }
  return "unknown";
}

std::string to_text(const Rate& rate) {
  if (rate.lanes == 0) return fmt::format("{:g} Gb/s", rate.gbps);
  return fmt::format("{:g} Gb/s ({}X{}{})", rate.gbps, rate.lanes, rate.speed.empty() ? "" : " ",
                     rate.speed);
}

std::string pkey_text(unsigned key) { return fmt::format("0x{:04x}", key); }

std::optional<std::uint64_t> Counters::find(std::string_view name) const {
  for (const Counter& counter : values) {
    if (counter.name.text() == name) return counter.value;
  }
  return std::nullopt;
}

bool Device::answered() const {
  return ports &&
         std::none_of(ports->begin(), ports->end(), [](const Port& port) { return !port.state; });
}

bool takes_mads(const Device& device, const Port& port) {
  return port.link_layer.is(infiniband_layer) && port.number > 0 && !device.driver.is("hfi1");
}

std::string subject_of(const Device& device, const Port& port) {
  return device.name + ':' + std::to_string(port.number);
}

std::string identity_of(const Device& device) {
  if (device.is_secondary) return device.pci_address.or_empty() + "+" + device.name;
  return device.pci_address ? *device.pci_address : device.node_guid.value_or(device.name);
}

std::string identity_of(const Device& device, unsigned port) {
  return identity_of(device) + '/' + std::to_string(port);
}

}  // namespace ibmedic
