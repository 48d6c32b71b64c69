#include "support/dice.h"

namespace ibmedic {

std::string Dice::bytes(std::size_t longest) {
  std::string text(below(longest + 1), '\0');
  for (char& byte : text) byte = static_cast<char>(below(256));
  return text;
}

std::string Dice::damaged(std::string text) {
  constexpr std::string_view syntax = "\"'[]{}<>:,.#-&*=|/\\ \n\t09x";
  for (auto edits = 1 + below(3); edits > 0; --edits) {
    const std::size_t at = below(text.size() + 1);
    switch (below(6)) {
      case 0: text.erase(at, 1 + below(4)); break;
      case 1: text.resize(at); break;
      case 2: text.insert(at, text.substr(at, below(20))); break;
      case 3: text.insert(at, 1, syntax[below(syntax.size())]); break;
      case 4: text.insert(at, "99999999999999999999"); break;
      default: text.replace(at, 1, bytes(2)); break;
    }
  }
  return text;
}

}  // namespace ibmedic
