#pragma once

#include "collectors/reader.h"

namespace ibmedic {

// Follows the GID table and the MTU of one Ethernet port. Both come from the kernel's memory, and
// cost the card nothing.
class RoceWatch {
 public:
  // `is_due` says that the port's other slow facts are being read.
  void update(Files& files, const std::string& port_path, const Round& round, bool is_due,
              Reading<RoceSetup>& setup);

 private:
  Refresh retry_;
  Duration pause_{};
};

}  // namespace ibmedic
