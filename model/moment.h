#pragma once

#include <string>

#include "base/time.h"

namespace ibmedic {

class Fields;

// A time that can be compared across restarts and reboots.
struct Moment {
  Instant time;
  std::string boot_id;

  bool is_in_boot_of(const Moment& earlier) const;
  bool operator==(const Moment&) const = default;
};
void describe(Fields& fields, Moment& moment);

// Returns at most the time that has really passed, whatever the wall clock does. Across a reboot,
// only the time since the boot counts.
Duration elapsed(const Moment& from, const Moment& to);
// Returns the best guess at the time that has passed. Across a reboot it trusts the wall clock.
Duration time_between(const Moment& from, const Moment& to);

}  // namespace ibmedic
