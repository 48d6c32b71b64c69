#pragma once

#include "healing/gates/look.h"

namespace ibmedic {

// Closed while one of Azure's extensions is at work.
NodeGate extension_gate;

}  // namespace ibmedic
