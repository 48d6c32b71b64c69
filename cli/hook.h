#pragma once

#include "base/text.h"

namespace ibmedic {

// Runs a remedy that is built in for Windows. The words are its name and its arguments.
int run_hook(const Strings& words);

}  // namespace ibmedic
