#pragma once

#include "collectors/ports/counter_directory.h"

namespace ibmedic {

// Reads a port's hw_counters in one netlink request where that works, and otherwise from their
// files. Both ways give the same numbers.
class HardwareCounters {
 public:
  HardwareCounters(Attributes& port_directory, std::string device, unsigned port);

  void update(const Round& round, Reading<Counters>& counters);
  bool has_directory() const { return (answers_ ? settings_ : directory_).exists(); }
  void forget_failures() { directory_.forget_failures(); }

 private:
  Reading<Counts> ask_netlink();

  Files& files_;
  std::string device_;
  unsigned port_;
  CounterDirectory directory_;
  CounterDirectory settings_;
  std::optional<unsigned> index_;
  bool answers_ = false;
  Refresh retry_;
};

}  // namespace ibmedic
