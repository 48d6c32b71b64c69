#pragma once

#include "collectors/ports/hardware_counters.h"
#include "collectors/ports/local_mads.h"
#include "collectors/ports/roce.h"

namespace ibmedic {

// How often the values that seldom change, such as the rate and the firmware version, are read when
// nothing suggests a change.
constexpr Duration facts_period = 5min;

// Reads one port. Nearly every read is a firmware command, so only the state and the counters are
// read each time, and the rest when something says that it may have changed.
class PortReader {
 public:
  PortReader(Attributes& ports_directory, const std::string& entry, const std::string& device,
             unsigned number);

  const Port& read(const Round& round, const Device& device);
  // Whether sysfs showed counters/ or hw_counters/ at the last read, whatever source was used.
  bool has_counter_directory() const;

 private:
  CounterSource choose_source(const Round& round, const Device& device, bool renewed);
  void take_status(const PortStatus& status);
  void read_agent_counters(const Round& round, const Device& device);
  void read_link_facts();
  void read_identity();
  Reading<std::vector<PartitionKey>> read_pkeys();

  Files& files_;
  Attributes attributes_;
  CounterDirectory counters_;
  CounterDirectory extended_counters_;
  HardwareCounters hardware_counters_;
  LocalMads mads_;
  bool lacks_counter_files_ = false;
  // A counter read by MAD showed a change of the link after its rate and LIDs had been read, so the
  // next round reads those again.
  bool changed_by_mad_ = false;
  std::string bond_;
  RoceWatch roce_;
  Refresh layer_;
  Refresh facts_;
  Refresh pkeys_;
  Port port_;
};

}  // namespace ibmedic
