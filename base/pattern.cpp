#include "base/pattern.h"

#include <regex>

#include "base/text.h"

namespace ibmedic {

Result<Pattern> Pattern::parse(const std::string& text) {
  // The library's parser recurses, and a capture from elsewhere can hold any pattern.
  if (text.size() > 1024) return invalid(quote(text) + " is longer than 1024 characters");
  Pattern pattern;
  pattern.text_ = text;
  try {
    pattern.search_ = [expression = std::regex(text)](const std::string& name) {
      return std::regex_search(name, expression);
    };
  } catch (const std::regex_error& error) {
    return invalid(quote(text) + " is not a regular expression: " + error.what());
  }
  return pattern;
}

}  // namespace ibmedic
