#pragma once

#include "healing/gates/look.h"

namespace ibmedic {

// Closed while a program changes the node's packages, its driver or a card's firmware.
NodeGate package_manager_gate;

}  // namespace ibmedic
