#include "model/moment.h"

#include <algorithm>

#include "base/stored.h"

namespace ibmedic {

bool Moment::is_in_boot_of(const Moment& earlier) const {
  if (boot_id.empty() || earlier.boot_id.empty()) return time.steady >= earlier.time.steady;
  return boot_id == earlier.boot_id;
}

Duration elapsed(const Moment& from, const Moment& to) {
  if (to.is_in_boot_of(from)) return std::max(to.time.steady - from.time.steady, 0ms);
  const Duration by_wall = to.time.wall - from.time.wall;
  // If the wall clock was set back, at least the time since boot is known to have passed.
  return by_wall < 0ms ? to.time.steady : std::min(by_wall, to.time.steady);
}

Duration time_between(const Moment& from, const Moment& to) {
  if (to.is_in_boot_of(from)) return elapsed(from, to);
  return std::max(elapsed(from, to), to.time.wall - from.time.wall);
}

void describe(Fields& fields, Moment& moment) {
  describe(fields, moment.time);
  fields("boot_id", moment.boot_id);
}

}  // namespace ibmedic
