#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.h"

namespace ibmedic {

class Fields;

// Returns by how much a counter rose at least between two readings. A fall is a reset, and all that
// the counter holds has come since, unless it `wraps` at 32 bits and went from near its top to near
// zero.
std::uint64_t rise_between(std::uint64_t before, std::uint64_t after, bool wraps);

// Records when one counter rose lately, by the steady clock.
struct CounterTrack {
  struct Rise {
    Duration from{};  // it happened somewhere between these two looks
    Duration to{};
    std::uint64_t amount = 0;
  };
  static constexpr std::size_t rise_limit = 16;

  std::optional<std::uint64_t> last;
  Duration last_at{};
  bool compared = false;  // it has been read twice
  std::vector<Rise> rises;

  // Takes a new reading, and returns the rise that it shows. The caller decides what to add().
  Rise follow(std::uint64_t value, Duration now, bool wraps = false);
  void add(const Rise& rise);
  void forget_before(Duration time);
  // Moves the rises to the next boot's clock, on which the last boot began at `offset`.
  void carry_over_reboot(Duration offset);

  // A rise that lies partly before `start` counts in proportion.
  std::uint64_t since(Duration start) const;
};
void describe(Fields& fields, CounterTrack& track);

}  // namespace ibmedic
