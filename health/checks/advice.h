// Advice that depends on the evidence, and on whose card it is.
#pragma once

#include <string>

#include "health/node.h"

namespace ibmedic {

// Ports, in port_advice.cpp.

// The line about its cable that explains why the port is down, or null.
const KernelEvent* cable_event_of(const Node& node, const SeenPort& seen);
// The same as words that can follow a colon. It is empty if there is no such line.
std::string logged_reason_for_down(const Node& node, const SeenPort& seen);
std::string advice_for_cable(const KernelEvent& event);
std::string advice_for_down(const Node& node, const SeenPort& seen);
// For a port that has a link and stays in INIT or ARMED.
std::string advice_for_inactive(const Node& node, const SeenPort& seen);

// Modules, in module_advice.cpp.

struct ModuleTrouble {
  std::string cause;  // words that can follow a colon; empty if nothing speaks against loading it
  std::string advice;
};
ModuleTrouble why_not_loaded(const Node& node, const std::string& module);
// Why the kernel would not take this file in place of the driver that runs, if it would not.
std::optional<ModuleTrouble> why_not_reloaded(const Node& node, const DriverBuild& on_disk);
std::string advice_to_install(const Node& node, const std::string& module);
std::string advice_to_rebuild(const std::string& module, const std::string& kernel);

// Cards, in advice.cpp.

// Whether NVIDIA's tools work on the device.
bool is_nvidia_card(const Node& node, const Device& device);
std::string advice_for_unbound(const Node& node, const PciFunction& card);
std::string advice_for_firmware(const Node& node, const Device& device);
// For a link that flaps or counts errors.
std::string advice_for_bad_link(const SeenPort& seen);
std::string advice_for_saturated(const Node& node, const SeenPort& seen);

// Whether the cable and the switch belong to a host that this node cannot see.
bool is_hosted(const Device& device, const CardModel* model);
// Whether it is made in software over a network interface, as soft RoCE's is.
bool is_software_device(const Device& device);
// Omni-Path calls its link layer InfiniBand too, but has its own manager and tools.
inline bool is_omni_path(const Device& device) { return device.driver.is("hfi1"); }

constexpr std::string_view hosted_link_advice =
    "The cable and the switch are the host's: report the node to its provider, or redeploy it.";

}  // namespace ibmedic
