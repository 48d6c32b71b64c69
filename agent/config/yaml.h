#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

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
  int column = 0;
  int key_line = 1;
  bool is_merged = false;       // It came from a `<<` key, and stands after the map's own keys.
  bool is_referred_to = false;  // An alias refers to it or into it. Only the top level says so.
  // If set, the scalar is printed in quotes where other programs would not read it as a string.
  bool is_text = false;

  static Yaml of_text(std::string text);
  static Yaml of_literal(std::string text);
};

// The message is "<line>: <cause>", and the caller puts the file's name in front.
Error error_at(int line, std::string_view cause);

// Whether the text begins like "ports:8", which YAML takes for one word.
bool lacks_space_after_colon(std::string_view text);

// Resolves aliases and `<<` merges. It refuses a duplicate key and a second document.
Result<Yaml> parse_yaml(std::string_view bytes);
std::string to_text(const Yaml& document);
Json to_json(const Yaml& node);

}  // namespace ibmedic
