#include "fuzz/mutator.h"

#include <random>

#include "fuzz/input.h"

namespace ibmedic::fuzz {
namespace {

// A capture writes a byte as %ff, and JSON a character as \u001b.
constexpr std::string_view odd_words =
    "0 1 2 4 -1 15 255 256 65535 1073741824 2147483648 4294967295 4294967296 140737488355328 "
    "9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616 0.0001 "
    "1e308 -1e308 1e-320 nan 0x 0xffff true false null [] {} .. / : <fuzz> \xff \x1b \xc2\x9b "
    "\xc3\xa9 %ff %1b %00 %0a \\n \\u001b \\u0000 \\\" \\\\";

struct Span {
  std::size_t start = 0;
  std::size_t size = 0;
};

bool is_in_word(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

class Mutator {
 public:
  Mutator(std::string& text, unsigned seed) : text_(text), engine_(seed) {}

  void change() {
    for (std::size_t edits = 1 + below(2) * below(4); edits > 0; --edits) edit();
  }

 private:
  std::size_t below(std::size_t bound) { return bound == 0 ? 0 : engine_() % bound; }
  std::string at(Span span) const { return text_.substr(span.start, span.size); }
  void replace(Span span, std::string_view text) { text_.replace(span.start, span.size, text); }

  std::string_view odd_word() {
    static const auto words = split(odd_words, ' ');
    return words[below(words.size())];
  }

  // From one line that starts with `mark` to the next.
  Span any_block(std::string_view mark = "") {
    const std::string boundary = "\n" + std::string(mark);
    const std::size_t start = text_.rfind(boundary, below(text_.size())) + 1;
    return {start, std::min(text_.find(boundary, start), text_.size() - 1) + 1 - start};
  }

  // Mostly in a value, since a changed name only makes its value absent.
  std::size_t any_place() {
    const Span line = any_block();
    const std::string text = at(line);
    if (below(8) == 0) return line.start + below(line.size);
    if (text.starts_with(part_mark))
      return std::min(line.start + line.size + below(8), text_.size());
    const std::size_t value = text.find(": ") + 1;
    return line.start + value + below(line.size - value);
  }

  Span any_word() {
    std::size_t start = any_place();
    while (start < text_.size() && !is_in_word(text_[start])) ++start;
    std::size_t end = start;
    while (start > 0 && is_in_word(text_[start - 1])) --start;
    while (end < text_.size() && is_in_word(text_[end])) ++end;
    return {start, end - start};
  }

  void edit() {
    const Span word = any_word();
    const Span block = any_block(text_.starts_with(part_mark) && below(2) == 0 ? part_mark : "");
    switch (below(12)) {
      case 0: return replace(block, "");
      case 1: return replace({block.start}, at(block));
      case 2: return replace({any_block().start}, at(block));
      case 3: return replace(word, "");
      case 4: return replace({word.start + word.size}, odd_word());
      case 5: return replace({word.start + word.size}, std::string(1U << below(10), '9'));
      case 6: return replace({any_place(), below(2)}, std::string(1, static_cast<char>(engine_())));
      case 7:
      case 8: return replace(word, at(any_word()));
      default: return replace(word, odd_word());
    }
  }

  std::string& text_;
  std::mt19937 engine_;
};

}  // namespace

std::string mutated(std::string input, unsigned seed) {
  Mutator(input, seed).change();
  return input;
}

}  // namespace ibmedic::fuzz
