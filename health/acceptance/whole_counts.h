#pragma once

#include <span>

#include "health/check.h"

// Judges what the counters hold, where the usual checks judge what they have added lately.
namespace ibmedic::acceptance {

struct StricterCheck {
  CheckId check;
  Judge* judge;
};
// They are in the order of the checks' rows, so that one explains the next as it does there.
std::span<const StricterCheck> stricter_checks();

// How often the link has gone down since boot, if any counter tells.
std::optional<std::uint64_t> falls_since_boot(const Node& node, const SeenPort& seen);
// The firmware's averages, or else those that the counts give.
BitErrorRatios averages_at(const CableEnd& end);
// The far end's counters, or null.
const AgentCounters* far_counters_of(const SeenPort& seen);

}  // namespace ibmedic::acceptance
