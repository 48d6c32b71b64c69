#pragma once

#include "healing/gates/look.h"

// The gates that are closed while a reload would cut the node off from its storage.
namespace ibmedic::idle_gate {

NodeGate storage, network_mount;

}  // namespace ibmedic::idle_gate
