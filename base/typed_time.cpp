// No library of Debian's reads this many notations, and each guesses where a date is ambiguous.
#include "base/typed_time.h"

#include <fmt/core.h>

#include <array>
#include <optional>

#include "base/spelling.h"

namespace ibmedic {
namespace {

using Day = std::chrono::sys_days;

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};
constexpr std::size_t typed_time_limit = 100;
constexpr std::string_view decimal_digits = "0123456789";

template <std::size_t count>
std::optional<unsigned> index_of_name(const std::array<std::string_view, count>& names,
                                      std::string_view word) {
  if (word.ends_with('.')) word.remove_suffix(1);
  for (unsigned index = 0; index < count && word.size() >= 3; ++index) {
    if (names.at(index).starts_with(word)) return index;
  }
  return std::nullopt;
}

std::optional<int> small_number(std::string_view text, std::size_t most_digits) {
  if (text.empty() || text.size() > most_digits || !all_digits(text)) return std::nullopt;
  return static_cast<int>(*parse_decimal(text));
}

Error unreadable_time() {
  return invalid(
      "write it as 03:12, \"yesterday 03:12\", \"2026-12-28 03:12\", "
      "2026-12-28T03:12:00Z, \"2h ago\" or 3d");
}

// Collects what the words of a time say, in any order.
class TimeWords {
 public:
  TimeWords(WallTime now, const TimeZone& zone) : now_(now), zone_(zone) {}

  Outcome take(std::string_view word) {
    if (word.empty() || contains(std::array{"at", "on", "of", "the", "last"}, word)) return done;
    if (word == "today" || word == "yesterday" || word == "ystday")
      return set(days_ago_, word == "today" ? 0 : 1);
    if (word == "noon" || word == "midnight") return take_clock(word == "noon" ? "12:00" : "00:00");
    if (word == "am" || word == "a.m." || word == "pm" || word == "p.m.")
      return set(is_afternoon_, word[0] == 'p');
    if (const auto month = index_of_name(month_names, word))
      return set(month_, static_cast<int>(*month) + 1);
    if (const auto weekday = index_of_name(weekday_names, word)) return set(weekday_, *weekday);
    if (!is_digit(word[0])) return take_zone(word);
    // In a URL the plus of an offset has become a space.
    if (clock_ && !offset_ && word.size() == 5 && word[2] == ':')
      return take_zone("+" + std::string(word));
    return has_text(word, ":") ? take_date_and_clock(word) : take_number_word(word);
  }

  Result<TimeSpan> span() {
    if (hour_or_day_ && is_afternoon_ && !clock_) {
      if (const Outcome taken = take_clock(std::to_string(*hour_or_day_) + ":00"); !taken)
        return taken.error();
    } else if (hour_or_day_ && !set(day_, *hour_or_day_)) {
      return unreadable_time();
    }
    if (is_afternoon_) {
      if (!clock_ || *clock_ < 1h || *clock_ >= 13h)
        return invalid("with am or pm, the hour is from 1 to 12");
      *clock_ = *clock_ % 12h + (*is_afternoon_ ? 12h : 0h);
    }
    const auto day = chosen_day();
    if (!day) return day.error();
    TimeSpan span = span_on(*day);
    span.has_day = month_ || days_ago_ || weekday_;
    if (!zone_name_.empty() && zone_name_ != to_lower(zone_(span.first).name)) {
      return invalid(
          fmt::format("{} is not this node's time zone then, which is {}; give an "
                      "offset in its place, such as +01:00",
                      quote(zone_name_), format_zone(zone_(span.first))));
    }
    return span;
  }

 private:
  template <class T>
  static Outcome set(std::optional<T>& field, T value) {
    if (field) return unreadable_time();
    field = value;
    return done;
  }

  // "z", "utc", "+01:00", "-0500", "utc+1", or the local zone's own name.
  Outcome take_zone(std::string_view word) {
    if (word == "z") word = "utc";
    if (word.starts_with("utc") || word.starts_with("gmt")) {
      if (word.size() == 3) return offset_ ? Outcome(done) : set(offset_, 0ms);
      word.remove_prefix(3);
    }
    if (word[0] != '+' && word[0] != '-') {
      if (!clock_ || word.size() > 5 || !zone_name_.empty()) return unreadable_time();
      zone_name_ = word;
      return done;
    }
    std::string digits(word.substr(1));
    std::erase(digits, ':');
    const auto number = small_number(digits, 4);
    const int hhmm = number.value_or(0) * (digits.size() <= 2 ? 100 : 1);
    if (!number || !clock_ || hhmm > 1400 || hhmm % 100 > 59) return unreadable_time();
    return set(offset_,
               Duration((hhmm / 100 * 1h + hhmm % 100 * 1min) * (word[0] == '-' ? -1 : 1)));
  }

  // "03:12", "03:12:01" or "03:12:01.123456"
  Outcome take_clock(std::string_view text) {
    const std::size_t point = std::min(text.find('.'), text.size());
    const auto parts = split(text.substr(0, point), ':');
    if (parts.size() < 2 || parts.size() > 3 || parts[1].size() != 2) return unreadable_time();
    const auto hour = small_number(parts[0], 2);
    const auto minute = small_number(parts[1], 2);
    const auto second = parts.size() == 3 ? small_number(parts[2], 2) : 0;
    const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
    if (!hour || !minute || !second || (!fraction.empty() && !all_digits(fraction)))
      return unreadable_time();
    const Duration millis(*small_number((std::string(fraction) + "000").substr(0, 3), 3));
    const Duration clock = *hour * 1h + *minute * 1min + *second * 1s + millis;
    if (*minute > 59 || *second > 60 || clock > 24h) return invalid("there is no such time of day");
    length_ = !fraction.empty() ? 1ms : parts.size() == 3 ? Duration(1s) : Duration(1min);
    return set(clock_, clock);
  }

  // Slurm and others join a date to a clock with a dash or an underscore, and a zone may follow.
  Outcome take_date_and_clock(std::string_view word) {
    const std::size_t colon = word.find(':');
    const std::size_t joint = word.find_last_not_of(decimal_digits, colon - 1);
    if (joint != std::string_view::npos) {
      if (!has_text("t-_", word.substr(joint, 1))) return unreadable_time();
      if (Outcome taken = take_date(word.substr(0, joint)); !taken) return taken;
      word.remove_prefix(joint + 1);
    }
    const std::size_t end = std::min(word.find_first_not_of("0123456789:."), word.size());
    return take_clock(word.substr(0, end)).then([&](auto /*taken*/) {
      return take(word.substr(end));
    });
  }

  Outcome take_number_word(std::string_view word) {
    const std::size_t end = std::min(word.find_first_not_of(decimal_digits), word.size());
    const std::string_view suffix = word.substr(end);
    if (end <= 2 && contains(std::array{"am", "pm", "a.m.", "p.m."}, suffix)) {
      return take_clock(std::string(word.substr(0, end)) + ":00").then([&](auto /*taken*/) {
        return take(suffix);
      });
    }
    if (end <= 2 && contains(std::array{"st", "nd", "rd", "th", "."}, suffix))
      return set(day_, *small_number(word.substr(0, end), 2));
    if (end <= 2 && suffix.empty()) {
      if (hour_or_day_ && !set(day_, *hour_or_day_)) return unreadable_time();
      hour_or_day_ = small_number(word, 2);
      return done;
    }
    if (end == 4 && suffix.empty()) return set(year_, *small_number(word, 4));
    // ISO 8601's short form, 20261228T031200Z.
    if (end == 8 && suffix.size() >= 7 && suffix[0] == 't') {
      return take_date_and_clock(
          fmt::format("{}:{}:{}", word.substr(0, 11), word.substr(11, 2), word.substr(13)));
    }
    return take_date(word);
  }

  Outcome take_date(std::string_view word) {
    if (word.size() == 8 && all_digits(word))
      return take_date(
          fmt::format("{}-{}-{}", word.substr(0, 4), word.substr(4, 2), word.substr(6)));
    const std::size_t first = word.find_first_of("-/.");
    if (first == std::string_view::npos) return unreadable_time();
    const bool has_dots = word[first] == '.';
    auto parts = split(word, word[first]);
    if (has_dots && parts.back().empty()) parts.pop_back();
    if (parts.size() < 2 || parts.size() > 3) return unreadable_time();
    const bool begins_with_year = parts[0].size() == 4 && parts.size() == 3;
    if (begins_with_year) std::rotate(parts.begin(), parts.begin() + 1, parts.end());
    if (parts.size() == 3) {
      const auto year = small_number(parts[2], 4);
      if (year && parts[2].size() == 2 && word[first] == '-')
        return invalid("write the year in full and first, as in 2026-12-28");
      if (!year || !set(year_, *year < 100 ? *year + 2000 : *year)) return unreadable_time();
    }
    auto month = small_number(parts[0], 2);
    auto day = small_number(parts[1], 2);
    if (const auto named = index_of_name(month_names, parts[1]); named && month) {
      day = std::exchange(month, static_cast<int>(*named) + 1);
    } else if (!month || !day) {
      return unreadable_time();
    } else if (!begins_with_year && *month <= 12 && *day <= 12 && *month != *day) {
      return invalid(
          "it is ambiguous, since the day or the month could come first; write the "
          "date as YYYY-MM-DD");
    } else if (!begins_with_year && *month > 12) {
      std::swap(month, day);
    }
    return set(month_, *month).then([&](auto /*taken*/) { return set(day_, *day); });
  }

  Duration offset_at(WallTime time) const { return offset_ ? *offset_ : zone_(time).from_utc; }

  // Where the clocks go back, a local time comes twice, and where they go forward, never. Either
  // way this gives the earlier or the later of its two readings.
  WallTime from_local(WallTime local, bool is_end) const {
    const WallTime one = local - offset_at(local - 24h);
    const WallTime other = local - offset_at(local + 24h);
    const auto is_real = [&](WallTime time) { return time + offset_at(time) == local; };
    if (is_real(one) != is_real(other)) return is_real(one) ? one : other;
    return is_end ? std::max(one, other) : std::min(one, other);
  }

  TimeSpan span_on(Day day) const {
    const WallTime local = day + clock_.value_or(0ms);
    return {from_local(local, false), from_local(local + length_ - 1ms, true)};
  }

  // What is left unsaid is filled in to give the latest time that has begun.
  Result<Day> chosen_day() const {
    using namespace std::chrono;  // NOLINT(google-build-using-namespace)
    const Day today = floor<days>(now_ + offset_at(now_));
    const auto has_begun = [&](Day day) { return span_on(day).first <= now_; };
    if (month_ && day_ && !days_ago_) {
      const auto date_in = [&](year in) { return in / *month_ / *day_; };
      year in = year_ ? year(*year_) : year_month_day(today).year();
      if (!year_ && (!date_in(in).ok() || Day(date_in(in)) > today)) --in;
      if (!date_in(in).ok() || in < year(1970)) return invalid("there is no such date");
      return Day(date_in(in));
    }
    if (month_ || day_ || year_ || (days_ago_ && weekday_)) return unreadable_time();
    if (days_ago_) return Day(today - days(*days_ago_));
    if (weekday_) {
      const Day day = today - (weekday(today) - weekday(*weekday_));
      return has_begun(day) ? day : Day(day - days(7));
    }
    if (!clock_) return unreadable_time();
    return has_begun(today) ? today : Day(today - days(1));
  }

  const WallTime now_;
  const TimeZone& zone_;
  std::optional<int> year_, month_, day_, days_ago_, hour_or_day_;
  std::optional<unsigned> weekday_;
  std::optional<Duration> clock_, offset_;
  std::optional<bool> is_afternoon_;
  std::string zone_name_;
  Duration length_ = 24h;
};

// Lower case, with the quotes, brackets and odd spaces that come with a paste made plain spaces.
std::string plain_time_text(std::string_view typed) {
  std::string text = to_lower(with_plain_dashes(typed));
  for (const std::string_view odd :
       {"\u00a0", "\u202f", "\u201c", "\u201d", "\"", "'", "[", "]", "(", ")"}) {
    for (auto at = text.find(odd); at != std::string::npos; at = text.find(odd))
      text.replace(at, odd.size(), " ");
  }
  return std::string(trim(text));
}

// Seconds since 1970, or milliseconds and so on where the number has that many more digits.
std::optional<TimeSpan> parse_epoch(std::string_view text) {
  const bool is_marked = text.starts_with('@');
  const auto parts = split(text.substr(is_marked ? 1 : 0), '.');
  const std::size_t digits = parts[0].size();
  const bool is_epoch = is_marked
                            ? digits > 0 && digits <= 10
                            : text == "0" || contains(std::array{9U, 10U, 13U, 16U, 19U}, digits);
  if (!is_epoch || parts.size() > 2 || !std::all_of(parts.begin(), parts.end(), all_digits))
    return std::nullopt;
  const bool has_fraction = parts.size() == 2;
  const std::string millis =
      digits > 10 ? std::string(parts[0].substr(0, 13))
                  : fmt::format("{}{:0<3.3}", parts[0], has_fraction ? parts[1] : "");
  const WallTime first{Duration(*parse_decimal(millis))};
  return TimeSpan{first, first + (has_fraction || digits > 10 ? 0ms : 999ms)};
}

// Returns the duration's own words, if the text counts back from now.
std::string duration_words(std::string_view text) {
  for (const std::string_view start : {"now", "-", "last ", "past "}) {
    if (text.starts_with(start)) text = trim(text.substr(start.size()));
  }
  if (text.ends_with("ago")) text = trim(text.substr(0, text.size() - 3));
  for (const std::string_view one : {"a ", "an ", "one "}) {
    if (text.starts_with(one)) text.remove_prefix(one.size());
  }
  const bool is_bare_unit = contains(std::array{"minute", "hour", "day", "week"}, text);
  return (is_bare_unit ? "1" : "") + std::string(text);
}

Result<TimeSpan> parse_plain_time(std::string text, WallTime now, const TimeZone& zone) {
  if (text == "now") return TimeSpan{now, now};
  if (const auto epoch = parse_epoch(text)) return *epoch;
  if (!text.empty() && all_digits(text) && text.size() != 8)
    return invalid(
        "a number needs a unit, as in 90m or 3d, and a time of day a colon, as in 03:12");
  // With a colon it is a time of day, unless it is said to count back.
  const bool counts_back =
      text.ends_with("ago") || text.starts_with('-') || text.starts_with("now");
  if (counts_back || !has_text(text, ":")) {
    const auto length = parse_typed_duration(duration_words(text));
    if (length) return TimeSpan{now - *length, now - *length};
    if (counts_back) return length.error();
  }
  // A comma after the seconds is a decimal one.
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_decimal = at >= 6 && text[at - 3] == ':' && text[at - 6] == ':' &&
                            at + 1 < text.size() && is_digit(text[at + 1]);
    if (text[at] == ',') text[at] = is_decimal ? '.' : ' ';
  }
  TimeWords words(now, zone);
  for (const std::string_view word : split_words(text)) {
    if (const Outcome taken = words.take(word); !taken) return taken.error();
  }
  return words.span();
}

}  // namespace

Result<TimeSpan> parse_typed_time(std::string_view text, WallTime now, const TimeZone& zone) {
  auto span = text.size() > typed_time_limit ? unreadable_time()
                                             : parse_plain_time(plain_time_text(text), now, zone);
  if (!span) return span.error().within(quote(text) + " is not a time that can be used");
  return span;
}

std::optional<WallTime> parse_formatted_time(std::string_view text) {
  if (text.size() != format_time({}).size()) return std::nullopt;
  const auto number = [&](std::size_t start, std::size_t length = 2) {
    return static_cast<unsigned>(parse_decimal(text.substr(start, length)).value_or(0));
  };
  const auto date = std::chrono::year(static_cast<int>(number(0, 4))) /
                    std::chrono::month(number(5)) / std::chrono::day(number(8));
  if (!date.ok()) return std::nullopt;
  const WallTime time =
      std::chrono::sys_days(date) + 1h * number(11) + 1min * number(14) + 1s * number(17);
  return format_time(time) == text ? std::optional(time) : std::nullopt;
}

std::string format_local_time(WallTime time, const TimeZone& zone) {
  std::string text = format_time(time + zone(time).from_utc);
  text.pop_back();
  std::replace(text.begin(), text.end(), 'T', ' ');
  return text;
}

std::string format_zone(const ZoneOffset& zone) {
  if (zone.from_utc == 0ms && (zone.name.empty() || zone.name == "UTC")) return "UTC";
  const Duration size = std::chrono::abs(zone.from_utc);
  const std::string offset =
      fmt::format("UTC{}{:02}:{:02}", zone.from_utc < 0ms ? '-' : '+', size / 1h, size % 1h / 1min);
  return zone.name.empty() ? offset : fmt::format("{} ({})", printable(zone.name), offset);
}

}  // namespace ibmedic
