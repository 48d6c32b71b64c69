// The command line as people type it.
#pragma once

#include "cli/command_line.h"

namespace ibmedic {

// Gives commands and flags their usual spelling, and turns `help` and `version` into flags. Values
// and unknown words stay as they are. A port such as -x:1 is put after `--`.
Result<Strings> respell_arguments(const Strings& typed, const std::vector<Flag>& flags);

// Says what is wrong with the first of the words that were left over. `command` is null if none was
// named.
Error unexpected_argument(const Strings& words, const CommandKind* command,
                          const std::vector<Flag>& flags);

}  // namespace ibmedic
