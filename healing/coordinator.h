#pragma once

#include <optional>
#include <string>

#include "healing/journal/journal.h"

namespace ibmedic {

// The fleet's say in a repair. Each call may be made again after a crash.
class Coordinator {
 public:
  // Why the repair cannot go on now.
  struct Refusal {
    Block block;
    bool holds_slot = false;  // it only waits for jobs to end
    Duration rest{};          // how long to leave the cluster alone
  };
  using Answer = std::optional<Refusal>;

  virtual ~Coordinator() = default;

  // Changes nothing. One that is not disruptive needs only a fleet that answers and is not paused.
  virtual Answer look(bool disruptive) = 0;
  // Takes a slot, keeps new jobs off, and agrees once the last job has ended.
  virtual Answer drain() = 0;
  // Checks the fleet's gates again and keeps the slot for `length`. The hook itself uses up one
  // repair of the budget.
  virtual Answer begin(Duration length, bool is_hook) = 0;
  // After an attempt: keeps the slot for a reboot, keeps jobs off a failed node, or gives all back.
  virtual Outcome settle(ClaimStage stage) = 0;

  virtual Duration drain_timeout() const = 0;
};

}  // namespace ibmedic
