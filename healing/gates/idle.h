#pragma once

#include "healing/gates/gates.h"

// The gates that are closed while anything on the node depends on the loaded driver.
namespace ibmedic::idle_gate {

using Look = Result<std::string>(const GateView& view);
Look busy, ignored_process, storage, virtual_functions, subnet_manager, default_route,
    network_mount;

// The default_route gate's message for the card's interface that carries that route. It is empty,
// meaning open, if the interface's name is empty.
Result<std::string> default_route_through(const std::string& interface);

}  // namespace ibmedic::idle_gate
