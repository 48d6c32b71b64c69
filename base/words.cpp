#include "base/words.h"

#include <fmt/core.h>

#include "base/text.h"

namespace ibmedic {
namespace {

bool is_plain_in_word(char letter) {
  return is_digit(letter) || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         has_text("_-.:/+=@", {&letter, 1});
}

// Returns the length of the single quote with which the text begins, or 0. PowerShell takes the
// typographic ones, U+2018 to U+201B, for quotes too.
std::size_t single_quote_at(std::string_view text) {
  if (text.starts_with('\'')) return 1;
  const std::string_view first = text.substr(0, 3);
  return first >= "\xE2\x80\x98" && first <= "\xE2\x80\x9B" ? first.size() : 0;
}

}  // namespace

std::string shell_word(std::string_view name) {
  if (!name.empty() && std::all_of(name.begin(), name.end(), is_plain_in_word))
    return std::string(name);
  std::string word = "'";
  while (!name.empty()) {
    const std::size_t quote_size = single_quote_at(name);
    const std::string_view next = name.substr(0, std::max<std::size_t>(quote_size, 1));
    word += quote_size > 0 ? fmt::format(R"('"{}"')", next) : std::string(next);
    name.remove_prefix(next.size());
  }
  return word + "'";
}

std::string list_word(std::string_view name) {
  std::string word;
  for (const char letter : name) {
    word += is_plain_in_word(letter) ? std::string(1, letter)
                                     : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return word;
}

}  // namespace ibmedic
