#pragma once

#include <span>

#include "host/windows_facts.h"
#include "model/snapshot.h"

namespace ibmedic {

// A performance counter that means the same as a Linux one, or is worth having all the same.
struct CounterMapping {
  std::string_view set;
  std::string_view counter;
  std::string_view file;  // its name in counters/, or else in hw_counters/
};
std::span<const CounterMapping> counter_mappings();

// For the adapter with that description. Null where the set or its instance is not there.
const Counts* instance_in(const windows::CounterSets& sets, std::string_view set,
                          const std::string& description);

void take_counters(const windows::CounterSets& sets, const std::string& description, Port& port);
PerformanceCounters overview_of(const windows::CounterSets& sets);

}  // namespace ibmedic
