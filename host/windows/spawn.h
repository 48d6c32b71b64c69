#pragma once

#include "host/windows/win32.h"

namespace ibmedic {

struct Spawn {
  Strings arguments;
  std::string unquoted_tail;
  const Strings* environment = nullptr;  // null: that of this process
  std::string directory;                 // empty: that of this process
  // The only handles that it gets. Either may be null.
  HANDLE input = nullptr;
  HANDLE output = nullptr;
  bool suspended = false;
};

struct Spawned {
  Handle process = owned();
  Handle thread = owned();
};

// Without a window, and out of reach of this console's Ctrl+C.
Result<Spawned> spawn(const Spawn& request);

}  // namespace ibmedic
