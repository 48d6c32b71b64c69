#include "healing/policy/maintenance_window.h"

#include <optional>

#include "base/text.h"

namespace ibmedic {
namespace {

constexpr unsigned every_day = 0x7f;

std::optional<int> parse_day(std::string_view text) {
  constexpr std::string_view days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
  const std::string word = to_lower(text);
  for (int day = 0; day < 7; ++day) {
    if (word.size() >= 3 && days[day].starts_with(word)) return day;
  }
  return std::nullopt;
}

// Returns a bit for each named day, or 0 if the text is not a list of days.
unsigned parse_days(std::string_view text) {
  unsigned days = 0;
  for (const std::string_view part : split(text, ',')) {
    const auto ends = split(part, '-');
    const auto first = parse_day(ends.front());
    const auto last = parse_day(ends.back());
    if (!first || !last || ends.size() > 2) return 0;
    for (int step = 0; step <= (*last - *first + 7) % 7; ++step) days |= 1U << (*first + step) % 7;
  }
  return days;
}

std::optional<Duration> parse_clock(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() != 2 || parts[1].size() != 2) return std::nullopt;
  const auto hours = parse_decimal(parts[0]).value_or(25);
  const auto minutes = parse_decimal(parts[1]).value_or(60);
  if (minutes >= 60 || hours > 24 || (hours == 24 && minutes > 0)) return std::nullopt;
  return std::chrono::minutes(hours * 60 + minutes);
}

}  // namespace

Result<Window> Window::parse(std::string_view text) {
  const Error wrong =
      invalid(quote(text) + " is not a window; write it in UTC, as \"Sat,Sun 02:00-06:00\"");
  auto words = split_words(text);
  if (!words.empty() && words.back() == "UTC") words.pop_back();
  if (words.empty()) return wrong;
  const auto times = split(words.back(), '-');
  const auto start = parse_clock(times.front());
  const auto end = parse_clock(times.back());
  if (times.size() != 2 || !start || !end || start == end || start == 24h) return wrong;
  words.pop_back();

  Window window;
  window.text_ = trim(text);
  window.days_ = words.empty() ? every_day : parse_days(join({words.begin(), words.end()}, ""));
  window.start_ = *start;
  window.length_ = *end - *start + (*end < *start ? 24h : 0h);
  if (window.days_ == 0) return wrong;
  return window;
}

bool Window::is_open(WallTime time) const {
  const auto day = std::chrono::floor<std::chrono::days>(time - start_);
  const unsigned weekday = std::chrono::weekday(day).iso_encoding() - 1;
  return (days_ >> weekday & 1) != 0 && time - start_ - day < length_;
}

}  // namespace ibmedic
