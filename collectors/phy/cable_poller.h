#pragma once

#include <memory>
#include <random>

#include "collectors/phy/cable_read.h"

namespace ibmedic {

// Decides when each port's cable is read, and does it on a thread of its own, so that no lost MAD
// and no hung card holds up a collection or another port.
class CablePoller {
 public:
  explicit CablePoller(std::shared_ptr<Host> host);

  // Starts the reads that are due, and returns what is known. A record that could not be stored
  // adds its error to `problems`.
  Cables follow(const std::vector<CableTarget>& targets, const Round& round, Strings& problems);

 private:
  struct Slot;
  struct Shared;

  bool is_due(Slot& slot, const CableTarget& target, const Round& round);
  void start(const std::shared_ptr<Slot>& slot, const CableTarget& target, const Round& round);
  double jitter_factor(double share);

  // This is shared with the threads, since one that is stuck can outlive the poller.
  std::shared_ptr<Shared> shared_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;  // by the port's identity
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace ibmedic
