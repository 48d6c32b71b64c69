#pragma once

namespace ibmedic {

// Call this after rare work that took much memory. One small block that is still in use would
// otherwise keep all the free memory below it resident.
void release_free_memory();

}  // namespace ibmedic
