#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ibmedic {

// A YAML document in which every scalar is still the text that was written, so that 24.10 is not
// 24.1, and every node knows its line.
struct Yaml {
  enum class Kind { null, scalar, list, map };
  static constexpr std::size_t depth_limit = 16;
  static constexpr std::size_t node_limit = 50'000;  // after aliases are expanded

  Kind kind = Kind::null;
  std::string text;
  std::vector<Yaml> children;
  std::string key;  // when the parent is a map
  int line = 1;
  int key_line = 1;
  bool is_text = false;  // for printing: quote it if other programs would read it as something else

  static Yaml of_text(std::string text);
  static Yaml of_literal(std::string text);
};

// "<line>: <cause>"; the caller puts the file in front.
Error error_at(int line, std::string_view cause);

// Refuses a duplicate key and a second document.
Result<Yaml> parse_yaml(std::string_view bytes);
std::string to_text(const Yaml& document);

}  // namespace ibmedic
