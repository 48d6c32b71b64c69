#include "host/process/memory.h"

namespace ibmedic {

// Windows trims a working set by itself.
void release_startup_pages() {}

}  // namespace ibmedic
