#pragma once

#include "agent/options.h"
#include "cli/sweep/survey.h"

namespace ibmedic::sweep {

struct SweepTask {
  std::string device;  // if empty, the first port with a link
  Duration deadline = 2min;
  unsigned in_flight = 2;
  SurveyRequest request;
};

struct Swept {
  Subnet subnet;  // without nodes if the sweep could not begin; its `walk_gap` then says why
  Strings ports_elsewhere;
};

// Sweeps from a port of this node, and shows the progress on a terminal. It returns soon after the
// deadline, even if the card's driver hangs.
Swept sweep_from_here(const SweepTask& task, const Options& options,
                      const std::shared_ptr<const Config>& config);

}  // namespace ibmedic::sweep
