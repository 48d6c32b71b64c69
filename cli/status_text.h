#pragma once

#include <string>

#include "agent/report.h"
#include "agent/text/verdict_text.h"

namespace ibmedic {

// The output of `status`. With an earlier snapshot, it shows each port's traffic since then.
std::string status_text(const Report& report, const Snapshot* earlier, const Palette& palette);

}  // namespace ibmedic
