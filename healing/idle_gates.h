#pragma once

#include "healing/gates.h"

// Whether anything would be harmed if the driver went away.
namespace ibmedic::idle_gate {

using Look = Result<std::string>(const GateView& view);
Look busy, storage, virtual_functions, subnet_manager, default_route, network_mount;

}  // namespace ibmedic::idle_gate
