#include "base/time.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/text.h"

namespace ibmedic {
namespace {

struct Unit {
  std::string_view suffix;
  Duration length;
};
constexpr std::array<Unit, 5> units{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

// Ten years is longer than any setting needs, and short enough that adding or doubling durations
// cannot overflow.
constexpr Duration longest = 24h * 3650;

}  // namespace

// No C++ library that Debian packages reads Prometheus's notation for durations.
Result<Duration> parse_duration(std::string_view text) {
  const Error malformed =
      invalid(quote(text) + " is not a duration; write it as 250ms, 30s, 5m, 1h30m or 7d");
  std::string_view rest = trim(text);
  if (rest == "0") return 0ms;
  if (rest.empty()) return malformed;
  double total = 0;
  const auto* smallest_used = units.begin();
  while (!rest.empty()) {
    const auto digits = rest.substr(0, rest.find_first_not_of("0123456789."));
    rest.remove_prefix(digits.size());
    const auto suffix = rest.substr(0, rest.find_first_of("0123456789."));
    rest.remove_prefix(suffix.size());
    const auto number = parse_real(digits);
    const auto* unit = std::find_if(smallest_used, units.end(),
                                    [&](const Unit& known) { return known.suffix == suffix; });
    if (!number || unit == units.end()) return malformed;
    smallest_used = unit + 1;
    total += *number * static_cast<double>(unit->length.count());
  }
  if (total > static_cast<double>(longest.count())) {
    return invalid(quote(text) + " is longer than " + format_duration(longest));
  }
  return Duration(std::llround(total));
}

std::string format_duration(Duration duration) {
  std::string text;
  for (const Unit& unit : units) {
    if (duration >= unit.length) text += fmt::format("{}{}", duration / unit.length, unit.suffix);
    duration %= unit.length;
  }
  return text.empty() ? "0s" : text;
}

std::string format_roughly(Duration duration) {
  Duration step = 1s;
  if (duration >= 1h) step = duration >= 24h ? 1h : 1min;
  return format_duration(duration - duration % step);
}

// fmt's own formatting of times goes through gmtime(), which on Windows fails for years that a
// stored time may hold. The calendar of <chrono> has no such limit.
std::string format_time(WallTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const auto since_midnight = time - day;
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     since_midnight / 1h, since_midnight % 1h / 1min, since_midnight % 1min / 1s);
}

}  // namespace ibmedic
