#pragma once

#include "agent/text/verdict_text.h"
#include "base/json.h"
#include "cli/probe/probe.h"

// The output of a probe in loopback or with one peer.
namespace ibmedic {

Json probe_json(const Assessment& assessment, const ProbeResults& results, bool is_loopback);
std::string probe_text(const Assessment& assessment, const ProbeResults& results, bool is_loopback,
                       const Palette& palette);

}  // namespace ibmedic
