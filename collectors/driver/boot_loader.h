#pragma once

#include <string>
#include <string_view>

#include "collectors/files.h"
#include "model/driver.h"

namespace ibmedic {

// Reduces grub.cfg, which can hold passwords, to a line "default<tab><entry>" and a line
// "<depth><tab><title><tab><id><tab><kernel>" for each menu entry and submenu.
Result<std::string> extract_grub_menu(OpenFile& file);

// The kernel that an entry such as "0", "1>2" or "gnulinux-advanced-x>gnulinux-6.1.0-x" boots.
Reading<std::string> kernel_in_menu(std::string_view menu, std::string_view entry);

// `installed` are the kernels that have a module index. Absent for a node without /boot.
Reading<NextKernel> read_next_kernel(Files& files, const Strings& installed);

}  // namespace ibmedic
