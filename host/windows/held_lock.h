#pragma once

#include "host/windows/win32.h"

namespace ibmedic {

// While any process has this handle, is_lock_in_use() is true and the file cannot be removed.
Handle open_lock_file(const std::string& path);

}  // namespace ibmedic
