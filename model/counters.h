#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "model/rdma.h"

namespace ibmedic {

// A counter of the InfiniBand specification. One that is not listed is still exported, under a
// name made from its file's.
struct StandardCounter {
  std::string_view file;           // in counters/
  std::string_view extended_file;  // its 64-bit twin in counters_ext/, on old vendor stacks
  std::string_view metric;         // empty for an error counter: those share one family
  // The counter's width. It stops at its maximum and does not wrap.
  int bits;
  int unit;  // the metric is the counter times this
  std::string_view meaning;

  bool is_error() const { return metric.empty(); }
  std::uint64_t maximum() const { return ~std::uint64_t{0} >> (64 - bits); }
};

std::span<const StandardCounter> standard_counters();
const StandardCounter* find_standard_counter(std::string_view file);

// Takes the value from counters_ext/ if the port has it there, since the one in counters/ then has
// only 32 bits.
std::optional<std::uint64_t> value_of(const StandardCounter& counter, const Port& port);
// The counter in its metric's unit. A port that has no counters/, such as EFA's, may count its
// traffic in hw_counters/.
std::optional<double> amount_of(const StandardCounter& counter, const Port& port);
// Whether the counter has stopped at its maximum. One with 64 bits never does.
bool is_saturated(const StandardCounter& counter, const Port& port);

}  // namespace ibmedic
