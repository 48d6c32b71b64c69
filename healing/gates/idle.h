#pragma once

#include "healing/gates/look.h"

// The gates that are closed while anything on the node depends on the loaded driver.
namespace ibmedic::idle_gate {

NodeGate busy, ignored_process, virtual_functions, subnet_manager, default_route;

// The default_route gate's answer for the card's interface that carries that route, or for none if
// the name is empty.
Result<GateAnswer> default_route_through(const std::string& interface);

}  // namespace ibmedic::idle_gate
