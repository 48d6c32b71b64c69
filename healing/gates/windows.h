#pragma once

#include "healing/gates/idle.h"

// The idle gates, as Windows lets them be told.
namespace ibmedic::windows_gate {

idle_gate::Look busy, virtual_functions, default_route, network_mount;

}  // namespace ibmedic::windows_gate
