// The parts of base/spelling.h that read numbers, with and without units.
#include <fmt/core.h>

#include <cmath>

#include "base/spelling.h"

namespace ibmedic {
namespace {

std::string_view take_run_of(std::string_view& text, std::string_view letters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(run.size());
  return run;
}

// Such a number is a thousand in one country, and one in the next.
bool may_group_thousands(std::string_view text, char mark) {
  const auto parts = split(text, mark);
  return parts.size() == 2 && all_digits(parts[0]) && parts[0].size() <= 3 && parts[0][0] != '0' &&
         all_digits(parts[1]) && parts[1].size() == 3;
}

Error ambiguous_mark(std::string_view text) {
  return invalid(quote(text) + " is ambiguous; write it with no mark between thousands");
}

struct TimeUnit {
  std::string_view words;
  Duration length;
};
constexpr TimeUnit time_units[] = {{"y yr yrs year years", 365 * 24h},
                                   {"w wk wks week weeks", 7 * 24h},
                                   {"d day days", 24h},
                                   {"h hr hrs hour hours", 1h},
                                   {"m min mins minute minutes", 1min},
                                   {"s sec secs second seconds", 1s},
                                   {"ms msec msecs millisecond milliseconds", 1ms}};

// Turns "1-12:00:00" into "1d12h00m00s", and ISO 8601's "P1DT5M" into "1d5m".
std::string with_unit_letters(std::string text) {
  if (text.starts_with('p') && !has_text(text.substr(0, text.find('t')), "m")) {
    std::erase(text, 't');
    return text.substr(1);
  }
  const auto clock = split(text, ':');
  if (clock.size() != 3 || !all_digits(clock[1]) || !all_digits(clock[2])) return text;
  std::string hours(clock[0]);
  std::replace(hours.begin(), hours.end(), '-', 'd');
  return fmt::format("{}h{}m{}s", hours, clock[1], clock[2]);
}

std::optional<double> sum_of_milliseconds(std::string_view rest) {
  std::optional<double> total;
  for (const auto* unit = std::begin(time_units); !rest.empty(); ++unit) {
    const auto number = parse_typed_real(take_run_of(rest, "0123456789.,"));
    take_run_of(rest, " ");
    const std::string_view word = take_run_of(rest, "abcdefghijklmnopqrstuvwxyz");
    unit = std::find_if(unit, std::end(time_units), [&](const TimeUnit& known) {
      return contains(split_words(known.words), word);
    });
    if (!number || unit == std::end(time_units)) return std::nullopt;
    total = total.value_or(0) + *number * static_cast<double>(unit->length.count());
    take_run_of(rest, ", ");
    if (rest.starts_with("and ")) rest.remove_prefix(4);
  }
  return total;
}

struct Generation {
  std::string_view name;
  double lane_gbps;
};
// The figures are those of the kernel's `rate` file. A longer name stands before its prefix.
constexpr Generation generations[] = {{"sdr", 2.5},  {"ddr", 5},  {"qdr", 10}, {"fdr10", 10},
                                      {"fdr14", 14}, {"fdr", 14}, {"edr", 25}, {"hdr", 50},
                                      {"ndr", 100},  {"xdr", 200}};
constexpr int link_widths[] = {1, 2, 4, 8, 12};

// Reads a number with a unit or without one. The text is in lower case and has no spaces.
std::optional<double> rate_in_figures(std::string_view text) {
  if (const auto plain = parse_typed_real(text)) return *plain;
  const auto number = parse_typed_real(take_run_of(text, "0123456789.,"));
  constexpr std::string_view endings[] = {
      "",      "b",      "bps",     "b/s",      "b/sec", "bs",     "be",      "bit",     "bits",
      "bit/s", "bits/s", "bit/sec", "bits/sec", "ig",    "igabit", "igabits", "igabit/s"};
  if (!number || text.empty() || !contains(endings, text.substr(1))) return std::nullopt;
  if (text[0] == 'g') return *number;
  if (text[0] == 'm') return *number / 1000;
  if (text[0] == 't') return *number * 1000;
  return std::nullopt;
}

// `rest` is what stood around the generation's name: nothing, a width, a rate, or both.
std::optional<double> rate_of_generation(const Generation& generation, const std::string& rest) {
  if (rest.empty()) return 4 * generation.lane_gbps;
  for (const int lanes : link_widths) {
    const double gbps = lanes * generation.lane_gbps;
    const std::string width = fmt::format("{}x", lanes);
    std::string_view figures = rest;
    if (figures == width || figures == fmt::format("x{}", lanes)) return gbps;
    if (figures.ends_with(width)) figures.remove_suffix(width.size());
    if (figures.starts_with(width)) figures.remove_prefix(width.size());
    if (rate_in_figures(figures) == gbps) return gbps;
  }
  return std::nullopt;
}

}  // namespace

Result<double> parse_typed_real(std::string_view text) {
  text = trim(text);
  if (may_group_thousands(text, ',')) return ambiguous_mark(text);
  std::string plain(text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0));
  std::replace(plain.begin(), plain.end(), ',', '.');
  const auto number = parse_real(with_plain_dashes(plain));
  return number ? number : invalid(quote(text) + " is not a number");
}

Result<std::int64_t> parse_typed_integer(std::string_view text) {
  text = trim(text);
  if (may_group_thousands(text, ',') || may_group_thousands(text, '.')) return ambiguous_mark(text);
  std::string plain = to_lower(text);
  std::erase(plain, '_');
  if (const auto exact = parse_signed(plain)) return exact;
  const Result<double> number = plain.starts_with("0x")
                                    ? parse_hex(plain).then([](std::uint64_t bits) {
                                        return Result(static_cast<double>(bits));
                                      })
                                    : parse_typed_real(has_text(plain, ",") ? "" : plain);
  // Beyond 2^53 a double does not hold every whole number.
  if (number && std::abs(*number) < 0x1p53 && std::trunc(*number) == *number)
    return static_cast<std::int64_t>(*number);
  return invalid(quote(text) + " is not a whole number");
}

Result<Duration> parse_typed_duration(std::string_view text) {
  const std::string typed = with_plain_dashes(text);
  text = trim(typed);
  if (const auto plain = parse_typed_real(text); plain && *plain >= 0) {
    if (*plain == 0) return 0ms;
    return invalid(fmt::format("{0} is not a duration; give it a unit, as in {1}s or {1}m",
                               quote(text), *plain));
  }
  if (text.ends_with('M') && parse_typed_real(text.substr(0, text.size() - 1)))
    return invalid(quote(text) + " is ambiguous; write minutes as m, and months in days");
  const auto total = sum_of_milliseconds(with_unit_letters(to_lower(text)));
  if (!total)
    return invalid(quote(text) + " is not a duration; write it as 250ms, 30s, 5m, 1h30m or 7d");
  const auto length = parse_duration(fmt::format("{:.0f}ms", std::round(*total)));
  return length ? length : invalid(quote(text) + " is longer than ten years");
}

Result<double> parse_typed_rate(std::string_view text) {
  const std::string typed = with_plain_dashes(text);
  std::string plain;
  for (const std::string_view word : split_words(typed)) {
    // Two numbers with a space between them must not run together into one.
    const bool follows_number = !plain.empty() && (is_digit(plain.back()) || plain.back() == ',');
    plain += (follows_number && all_digits(word) ? " " : "") + std::string(word);
  }
  std::erase_if(plain, [](char letter) { return letter == '(' || letter == ')'; });
  const bool may_be_bytes = plain.ends_with('B') || has_text(plain, "B/") || has_text(plain, "Bp");
  plain = to_lower(plain);
  const auto gbps = rate_in_figures(plain);
  if (gbps && may_be_bytes)
    return invalid(quote(text) + " is ambiguous, since B stands for bytes; write it in Gb/s");
  if (gbps.value_or(0) > 0 && std::isfinite(*gbps)) return *gbps;
  std::erase_if(plain, [](char letter) { return letter == '-' || letter == '_'; });
  for (const Generation& generation : generations) {
    const auto at = plain.find(generation.name);
    if (at == std::string::npos) continue;
    const std::string rest = std::string(plain).erase(at, generation.name.size());
    if (const auto named = rate_of_generation(generation, rest)) return *named;
  }
  return invalid(quote(text) + " is not a rate; write it as 400, 400 Gb/s, NDR or HDR100");
}

}  // namespace ibmedic
