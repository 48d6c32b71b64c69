#pragma once

#include "collectors/counter_directory.h"

namespace ibmedic {

// How old the facts about a quiet port or a device may get.
constexpr Duration facts_period = 5min;

// Reads one port. Nearly every read is a firmware command, so only the state and the counters are
// read each time, and the rest when something says that it may have changed.
class PortReader {
 public:
  PortReader(Files& files, const std::string& path, unsigned number);

  const Port& read(const Round& round);

 private:
  void read_link_facts();
  void read_identity();
  Reading<std::vector<PartitionKey>> read_pkeys();

  Files& files_;
  Attributes attributes_;
  CounterDirectory counters_;
  CounterDirectory extended_counters_;
  CounterDirectory hardware_counters_;
  Refresh facts_;
  Refresh pkeys_;
  Port port_;
};

}  // namespace ibmedic
