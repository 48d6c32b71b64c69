#pragma once

#include "base/text.h"

namespace ibmedic {

struct CodeFile {
  std::string path;
  // It is not set where the command itself may make the file, or sees other mounts than ours.
  bool must_exist = true;
};

// The files that a command executes: its program, and what that runs in turn if it is an
// interpreter, or a wrapper such as env, sudo or timeout. A name that is looked up in PATH is left
// out, since a hook's PATH has only the system's folders.
std::vector<CodeFile> code_of(const Strings& command);

}  // namespace ibmedic
