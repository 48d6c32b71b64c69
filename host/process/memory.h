#pragma once

namespace ibmedic {

// Most of the code and the tables that a start runs through are never needed again. This takes them
// out of the resident memory. They stay in the kernel's cache, and come back if they are used.
void release_startup_pages();

}  // namespace ibmedic
