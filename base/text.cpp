#include "base/text.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <numeric>

namespace ibmedic {
namespace {

// These few lines of text handling are our own because the C++ library lacks them or makes them
// depend on the locale. Boost or Abseil would be a large dependency for so little.
bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

template <class Number, class... Base>
Result<Number> parse_whole(std::string_view original, std::string_view digits, Base... base) {
  Number number{};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number, base...);
  if (error == std::errc::result_out_of_range) return invalid(quote(original) + " is too large");
  if (error != std::errc{} || stop != end) return invalid(quote(original) + " is not a number");
  return number;
}

// Removes the leading run of digits from `text` and returns it without leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text.empty() ? std::string_view() : text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool all_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_digit);
}

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fields.push_back(text);
  return fields;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
    words.emplace_back(text.begin(), std::find_if(text.begin(), text.end(), is_space));
  }
  return words;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string joined;
  for (const auto& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string count_of(std::size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

Result<std::uint64_t> parse_decimal(std::string_view text) {
  text = trim(text);
  return parse_whole<std::uint64_t>(text, text, 10);
}

Result<std::uint64_t> parse_hex(std::string_view text) {
  text = trim(text);
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X");
  return parse_whole<std::uint64_t>(text, text.substr(prefixed ? 2 : 0), 16);
}

Result<std::int64_t> parse_signed(std::string_view text) {
  text = trim(text);
  return parse_whole<std::int64_t>(text, text, 10);
}

Result<double> parse_real(std::string_view text) {
  text = trim(text);
  auto number = parse_whole<double>(text, text);
  if (number && !std::isfinite(*number)) return invalid(quote(text) + " is not a number");
  return number;
}

std::string printable_name(std::string_view name) {
  std::string shown = printable(name);
  return shown == name
             ? shown
             : fmt::format("{}~{:08x}", printable(name, label_limit - 9), stable_hash(name));
}

std::string quote(std::string_view text) {
  constexpr std::size_t shown = 64;
  return '"' + printable(text, shown) + (text.size() > shown ? "...\"" : "\"");
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t line = 1; line <= from.size(); ++line) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = line;
    for (std::size_t column = 1; column <= to.size(); ++column) {
      const std::size_t replaced = above[column - 1] + (from[line - 1] == to[column - 1] ? 0 : 1);
      row[column] = std::min({replaced, above[column] + 1, row[column - 1] + 1});
      if (line > 1 && column > 1 && from[line - 1] == to[column - 2] &&
          from[line - 2] == to[column - 1])
        row[column] = std::min(row[column], two_above[column - 2] + 1);
    }
  }
  return row.back();
}

std::string nearest_name(std::string_view name, const Strings& candidates) {
  const std::string wanted = to_lower(name.substr(0, label_limit));
  const auto score = [&](const std::string& candidate) {
    // A shortened name, such as "rate" for "rate_gbps", is many edits away from the full one. It
    // counts as two edits at most, since it is plain what was meant.
    const std::string lower = to_lower(candidate);
    const std::size_t distance = edit_distance(wanted, lower);
    const bool part = wanted.size() > 2 && (has_text(lower, wanted) || has_text(wanted, lower));
    return std::pair(part ? std::min<std::size_t>(distance, 2) : distance, distance);
  };
  const auto best = std::min_element(
      candidates.begin(), candidates.end(),
      [&](const auto& one, const auto& other) { return score(one) < score(other); });
  return best == candidates.end() ? std::string() : *best;
}

// strverscmp() does nearly this, but Windows lacks it, and a capture must replay in the same order.
bool natural_less(std::string_view left, std::string_view right) {
  // /proc has thousands of plain numbers to sort.
  if (all_digits(left) && all_digits(right) && left[0] != '0' && right[0] != '0')
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  std::string_view one = left;
  std::string_view other = right;
  while (!one.empty() && !other.empty()) {
    if (is_digit(one[0]) && is_digit(other[0])) {
      const auto first = take_number(one);
      const auto second = take_number(other);
      if (first != second) return std::pair(first.size(), first) < std::pair(second.size(), second);
    } else if (one[0] != other[0]) {
      return one[0] < other[0];
    } else {
      one.remove_prefix(1);
      other.remove_prefix(1);
    }
  }
  return one.empty() && other.empty() ? left < right : one.empty();
}

std::uint32_t stable_hash(std::string_view text) {
  std::uint32_t hash = 2166136261U;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return hash;
}

}  // namespace ibmedic
