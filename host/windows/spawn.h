#pragma once

#include "host/windows/win32.h"

namespace ibmedic {

struct Spawn {
  Strings arguments;
  std::string unquoted_tail;
  const Strings* environment = nullptr;  // null: that of this process
  std::string directory;                 // empty: that of this process
  // These are the only handles that the child inherits. Either may be null.
  HANDLE input = nullptr;
  HANDLE output = nullptr;
  bool suspended = false;
};

struct Spawned {
  Handle process = owned();
  Handle thread = owned();
};

// Starts the process without a window, and so that Ctrl+C in this console does not reach it.
Result<Spawned> spawn(const Spawn& request);

}  // namespace ibmedic
