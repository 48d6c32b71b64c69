#pragma once

#include "host/linux/descriptor.h"
#include "host/own_files.h"

namespace ibmedic {

// The lock of lock_file() as a descriptor. A forked child that keeps it open holds the lock too.
Result<Descriptor> open_locked(const std::string& path, Duration patience, Sharing sharing);

// With the final slash, or "." for a bare name.
std::string directory_of(const std::string& path);

}  // namespace ibmedic
