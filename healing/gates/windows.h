#pragma once

#include "healing/gates/idle.h"

// The Windows versions of the gates for an idle node.
namespace ibmedic::windows_gate {

NodeGate busy, virtual_functions, default_route, network_mount;

}  // namespace ibmedic::windows_gate
