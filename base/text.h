#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ibmedic {

using Strings = std::vector<std::string>;
using Counts = std::map<std::string, std::uint64_t>;

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
bool is_digit(char letter);
bool all_digits(std::string_view text);
bool has_text(std::string_view text, std::string_view part);

// Keeps empty fields, so that an index into the result is a line or column number.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);

// Returns what follows the last slash.
std::string_view base_name(std::string_view path);

// Gives "1 port" or "8 ports".
std::string count_of(std::size_t count, std::string_view noun);

template <class Range, class Value>
bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

// Each of these fails unless the whole text, apart from white space around it, is the number.
Result<std::uint64_t> parse_decimal(std::string_view text);
Result<std::uint64_t> parse_hex(std::string_view text);  // with or without "0x"
Result<std::int64_t> parse_signed(std::string_view text);
Result<double> parse_real(std::string_view text);

// Makes text from the host safe to show: valid UTF-8, no control characters, bounded length.
constexpr std::size_t label_limit = 128;
std::string printable(std::string_view text, std::size_t limit = label_limit);
// Works like printable(), but adds a hash to a name that it had to change, so that two different
// names do not become the same label.
std::string printable_name(std::string_view name);
std::string quote(std::string_view text);

// Turns a file as any editor saved it (BOM, UTF-16, CRLF) into UTF-8 with LF line ends.
std::string decode_text(std::string_view bytes);

// Counts the letters that must be added, dropped, replaced or swapped with a neighbour.
std::size_t edit_distance(std::string_view from, std::string_view to);
// Returns the candidate that a misspelt name most likely meant. For a hint, see did_you_mean().
std::string nearest_name(std::string_view name, const Strings& candidates);

// Orders runs of digits by value, so that mlx5_2 comes before mlx5_10.
bool natural_less(std::string_view left, std::string_view right);

// This is FNV-1a. Unlike std::hash it is the same on every platform and in every release, so its
// value may be stored or exported.
std::uint32_t stable_hash(std::string_view text);

}  // namespace ibmedic
