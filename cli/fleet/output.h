#pragma once

#include "agent/text/verdict_text.h"
#include "base/json.h"
#include "cli/fleet/timeline.h"

namespace ibmedic::fleet {

struct FleetReport {
  const Members& members;
  Summary summary;
  std::optional<MergedTimeline> timeline;
};

// Unless `is_whole`, long lists are cut so that it fits a screen or two, and it says so.
std::string fleet_text(const FleetReport& report, const Palette& palette, bool is_whole);

Json fleet_json(const FleetReport& report);

}  // namespace ibmedic::fleet
