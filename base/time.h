#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/result.h"

namespace ibmedic {

using Duration = std::chrono::milliseconds;
using WallTime = std::chrono::sys_time<Duration>;
using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)

// One moment, as read from two clocks. The wall clock can jump. The steady clock cannot, but it
// starts again at each boot.
struct Instant {
  WallTime wall{};
  Duration steady{};

  Instant operator+(Duration later) const { return {wall + later, steady + later}; }
  bool operator==(const Instant&) const = default;
};

template <class Rep, class Period>
double to_seconds(std::chrono::duration<Rep, Period> duration) {
  return std::chrono::duration<double>(duration).count();
}

// These read and write Prometheus's notation: "90s", "1h30m", "1.5s", "250ms", "7d".
Result<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// Rounds a duration down for people to read, to whole seconds and to two units at most.
std::string format_roughly(Duration duration);

// Formats the time as RFC 3339, in UTC.
std::string format_time(WallTime time);

}  // namespace ibmedic
