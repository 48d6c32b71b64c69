#include "fuzz/properties.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <unordered_set>

namespace ibmedic::fuzz {
namespace {

// By the table of well-formed sequences in the Unicode standard. Zero for any other.
std::size_t sequence_length(std::string_view text) {
  const auto is_in = [&](std::size_t at, int least, int most) {
    const int byte = at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
    return byte >= least && byte <= most;
  };
  const int lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // After 0xC2, the bytes below 0xA0 make control characters.
  const int least = lead == 0xC2 || lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  bool is_sound = is_in(0, 0xC2, 0xF4) && is_in(1, least, most);
  for (std::size_t at = 2; at < length; ++at) is_sound &= is_in(at, 0x80, 0xBF);
  return is_sound ? length : 0;
}

// UTF-8 sorts as its code points do.
bool is_hidden_mark(std::string_view letter) {
  const auto is_in = [&](const char* first, const char* last) {
    return letter >= first && letter <= last;
  };
  return is_in("\xE2\x80\x8B", "\xE2\x80\x8F") ||                     // U+200B to U+200F
         is_in("\xE2\x80\xA8", "\xE2\x80\xAE") ||                     // U+2028 to U+202E
         is_in("\xE2\x81\xA0", "\xE2\x81\xAF") ||                     // U+2060 to U+206F
         letter == "\xEF\xBB\xBF" || letter.starts_with("\xF3\xA0");  // U+FEFF, and the tags
}

bool take(std::string_view& text, std::string_view start) {
  const bool is_there = text.starts_with(start);
  if (is_there) text.remove_prefix(start.size());
  return is_there;
}

std::string_view take_name(std::string_view& text) {
  const auto fits = [](char letter) {
    return letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
  };
  std::size_t size = 0;
  while (size < text.size() &&
         (fits(text[size]) || (size > 0 && text[size] >= '0' && text[size] <= '9')))
    ++size;
  const std::string_view name = text.substr(0, size);
  text.remove_prefix(size);
  return name;
}

bool take_label(std::string_view& text) {
  if (take_name(text).empty() || !take(text, "=\"")) return false;
  while (!text.empty() && text[0] != '"') {
    if (take(text, "\\") && (text.empty() || (text[0] != '"' && text[0] != '\\'))) return false;
    text.remove_prefix(1);
  }
  return take(text, "\"");
}

bool take_labels(std::string_view& text) {
  if (!take(text, "{")) return true;
  do {
    if (!take_label(text)) return false;
  } while (take(text, ","));
  return take(text, "}");
}

}  // namespace

void require(bool holds, std::string_view property, std::string_view evidence) {
  if (holds) return;
  std::string report = "This does not hold: " + std::string(property) + "\n";
  for (const char letter : evidence.substr(0, 4096))
    report += letter == '\n' || (letter >= ' ' && letter <= '~') ? letter : '?';
  std::fputs((report + "\n").c_str(), stderr);
  std::abort();
}

void require_text(std::string_view text, std::string_view allowed_controls) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if ((letter >= ' ' && letter <= '~') || allowed_controls.find(letter) != std::string_view::npos)
      continue;
    const std::size_t length = sequence_length(text.substr(at));
    require(length > 0, "text is UTF-8 without control characters",
            text.substr(at < 200 ? 0 : at - 200, 300));
    require(!is_hidden_mark(text.substr(at, length)), "text has no mark that hides or turns it",
            text.substr(at < 200 ? 0 : at - 200, 300));
    at += length - 1;
  }
}

void require_exposition(std::string_view text) {
  require_text(text, "\n");
  require(text.ends_with('\n'), "an exposition ends with a line end");
  std::unordered_set<std::string_view> families;
  std::unordered_set<std::string_view> series;
  std::string_view family;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(line.size() + 1);
    std::string_view rest = line;
    if (take(rest, "# HELP ")) continue;
    if (take(rest, "# TYPE ")) {
      family = take_name(rest);
      require(rest == " gauge" || rest == " counter", "a family has a name and a type", line);
      require(families.insert(family).second, "no family comes twice", line);
      continue;
    }
    require(take_name(rest) == family && take_labels(rest), "a series is well formed", line);
    require(series.insert(line.substr(0, line.size() - rest.size())).second,
            "no series comes twice", line);
    require(take(rest, " ") && !rest.empty() &&
                rest.find_first_not_of("0123456789.e+-") == std::string_view::npos,
            "a value is a finite number", line);
  }
}

}  // namespace ibmedic::fuzz
