#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

// Times of day as people read and type them.
namespace ibmedic {

struct ZoneOffset {
  Duration from_utc{};
  std::string name = "UTC";  // "CET"; empty if it has none
};
using TimeZone = std::function<ZoneOffset(WallTime)>;

// All the moments that a text can stand for: "03:12" is a whole minute, and a date a whole day.
struct TimeSpan {
  WallTime first{};
  WallTime last{};
  bool has_day = true;  // Otherwise it is the latest such time that has begun.

  bool operator==(const TimeSpan&) const = default;
};

// Reads a time, or a duration that counts back from now: "03:12", "yesterday 3pm",
// "2026-12-28 03:12", RFC 3339, "Dec 28 03:12:01", "2h ago", "90min", or seconds since 1970.
Result<TimeSpan> parse_typed_time(std::string_view text, WallTime now, const TimeZone& zone);

// Reads what format_time() writes, and nothing else.
std::optional<WallTime> parse_formatted_time(std::string_view text);

// "2026-12-28 03:12:01"
std::string format_local_time(WallTime time, const TimeZone& zone);
// "CET (UTC+01:00)" or "UTC"
std::string format_zone(const ZoneOffset& zone);

}  // namespace ibmedic
