#pragma once

#include <span>

#include "host/windows_facts.h"
#include "model/snapshot.h"

namespace ibmedic {

// Gives a Windows performance counter the name of the Linux counter that means the same. A few
// useful ones have no Linux counterpart, and get a name in that style.
struct CounterMapping {
  std::string_view set;
  std::string_view counter;
  std::string_view file;  // its name in counters/, or else in hw_counters/
};
std::span<const CounterMapping> counter_mappings();

// Returns a set's counters for the adapter with that description, or null if the set or that
// adapter's instance of it is missing.
const Counts* instance_in(const windows::CounterSets& sets, std::string_view set,
                          const std::string& description);

void take_counters(const windows::CounterSets& sets, const std::string& description, Port& port);
PerformanceCounters overview_of(const windows::CounterSets& sets);

}  // namespace ibmedic
