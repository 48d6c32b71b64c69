#pragma once

#include <optional>
#include <string>

#include "healing/journal/journal.h"

namespace ibmedic {

// The cluster's side of a repair: it limits how many nodes repair at once, and keeps jobs off them.
// Each call is safe to repeat after a crash.
class Coordinator {
 public:
  // Why the repair cannot go on now.
  struct Refusal {
    Block block;
    // Set when the node has its repair slot, and only waits for its jobs to end.
    bool holds_slot = false;
    // How long to wait before the cluster is asked again.
    Duration rest{};
  };
  using Answer = std::optional<Refusal>;

  virtual ~Coordinator() = default;

  // Asks whether a repair could start, and changes nothing. A remedy that is not disruptive needs
  // only a cluster that answers and has not paused repairs.
  virtual Answer look(bool disruptive) = 0;
  // Takes a repair slot and keeps new jobs off the node. It refuses until the last job has ended.
  virtual Answer drain() = 0;
  // Checks the cluster's gates again, and keeps the slot for `length` from now. A call for the hook
  // itself, as opposed to the before-steps, counts against the cluster's budget of repairs.
  virtual Answer begin(Duration length, bool is_hook) = 0;
  // Tells the cluster how an attempt ended. The node keeps its slot while it awaits a reboot, stays
  // closed to jobs if it failed, and otherwise returns to service.
  virtual Outcome settle(ClaimStage stage) = 0;

  virtual Duration drain_timeout() const = 0;
};

}  // namespace ibmedic
