#pragma once

#include "cluster/client.h"
#include "healing/journal/journal.h"
#include "health/incidents.h"

// What the scheduler should show for this node. Nothing here has side effects.
namespace ibmedic {

// A running node gives its repair slot back within this time after its drain has timed out. Other
// nodes wait this much longer before they count it as failed.
constexpr Duration drain_margin = 30min;

// All that the node knows of itself.
struct NodeState {
  const Incidents& incidents;
  // It is the stored journal, so that no mark rests on what a crash would lose.
  const Result<Journal>& journal;
  Moment now;
  // Whether the config lets a pass repair, and so finish what an earlier one began.
  bool repairs_are_on = false;
  // Whether another process runs a pass or one of its steps.
  bool is_repair_at_work = false;

  // Only a pass sets these, since only it has checked the fleet's limits.
  bool takes_slot = false;
  std::optional<Duration> attempt_length;
};

// It is unset while nothing has lasted long enough to be told.
std::optional<NodeCondition> condition_of(const ClusterSettings& settings,
                                          const Incidents& incidents, const Moment& now);

// The marks that the node has are an input, because they are the record: where the node cannot tell
// or has lost its journal, they say whether it may go back into service.
WantedMarks wanted_marks(const ClusterSettings& settings, const NodeState& state,
                         const NodeRecord& seen);

bool needs_write(const NodeRecord& seen, const WantedMarks& wanted, Scheduler scheduler);

}  // namespace ibmedic
