#pragma once

#include "healing/gates/gates.h"

// Whether anything would be harmed if the driver went away.
namespace ibmedic::idle_gate {

using Look = Result<std::string>(const GateView& view);
Look busy, ignored_process, storage, virtual_functions, subnet_manager, default_route,
    network_mount;

// What that gate says of the interface, which is empty if there is none.
Result<std::string> default_route_through(const std::string& interface);

}  // namespace ibmedic::idle_gate
