#pragma once

#include <functional>
#include <string>

#include "base/result.h"

namespace ibmedic {

// A regular expression that remembers how it was written. It may match any part of a name.
class Pattern {
 public:
  static Result<Pattern> parse(const std::string& text);

  bool matches(const std::string& name) const { return search_ && search_(name); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::function<bool(const std::string&)> search_;
};

}  // namespace ibmedic
