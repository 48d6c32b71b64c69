#pragma once

#include "base/time.h"
#include "healing/gates/gate.h"

namespace ibmedic {

// The cluster's side of a repair: it limits how many nodes repair at once, and keeps jobs off them.
// It works from the stored journal, so a pass saves that first. Each call is safe to repeat.
class Coordinator {
 public:
  enum class Work {
    // It needs only a cluster that answers and has not paused repairs.
    gentle,
    disruptive,
    // It belongs to a repair that is under way, which the breaker and the budget do not stop.
    rollback,
  };

  struct Answer {
    GateReadings gates;
    bool has_jobs = false;
    // The node's mark says that a repair has touched it, and that none has been verified since.
    bool is_unverified = false;
    // How long a node that is refused waits before it asks again.
    Duration rest{};
  };

  virtual ~Coordinator() = default;

  // Asks whether the work could start once the node is drained, and changes nothing.
  virtual Answer look(Work work) = 0;
  // Takes a repair slot and keeps new jobs off the node. A gate is closed until the last job ends.
  virtual Answer drain(Work work) = 0;
  // Checks the fleet's limits again, and keeps the slot for `length` from now.
  virtual Answer begin(Work work, Duration length, bool counts_as_repair) = 0;
  // Reads only whether the node is still drained and without jobs, for the moment before a step.
  virtual GateReadings confirm() = 0;
  // Makes the node's marks follow from its incidents and its journal.
  virtual Outcome settle() = 0;

  virtual Duration drain_timeout() const = 0;
};

}  // namespace ibmedic
