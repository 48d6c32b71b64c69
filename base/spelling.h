// Names, numbers and lists as people type them, in a config, a flag or a query.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

// Undoes what a word processor does to dashes and spaces, and drops characters of no width.
std::string with_plain_dashes(std::string_view text);

// Returns the text in lower case and without "-", "_", "." and spaces, for comparing names.
std::string bare_name(std::string_view text);

// A word that people use for a name. It counts only where that name is one of the choices.
struct Synonym {
  std::string_view word;
  std::string_view name;
};
std::span<const Synonym> synonyms();

// Finds the name that the text is a spelling or a synonym of.
std::optional<std::size_t> find_spelling(std::string_view text, const Strings& names);

// Returns `; did you mean "NAME"?`, or nothing if no candidate is close.
std::string did_you_mean(std::string_view name, const Strings& candidates);
// The error has a hint if one is close, and otherwise lists the names if they are few.
Error unknown_name(std::string_view noun, std::string_view name, const Strings& known);

// Splits at commas and white space, and keeps no empty word.
std::vector<std::string_view> split_typed_list(std::string_view text);

Result<bool> parse_typed_boolean(std::string_view text);
// Also takes "+8", "8.0", "1e+06", "1_000" and "0x10".
Result<std::int64_t> parse_typed_integer(std::string_view text);
// Also takes a decimal comma.
Result<double> parse_typed_real(std::string_view text);
// Also takes "5min", "1w", "90 s", "2 hours", "1h 30m", "PT5M" and Slurm's "1-12:00:00".
Result<Duration> parse_typed_duration(std::string_view text);
// Returns Gb/s. It takes "400", "400G", "400 Gb/s", "400000Mb/s", "NDR", "HDR100" and "2X NDR".
Result<double> parse_typed_rate(std::string_view text);

}  // namespace ibmedic
