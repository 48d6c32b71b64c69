#pragma once

#include <string_view>

#include "base/result.h"

// What must hold for any input. These checks share no code with what they check.
namespace ibmedic::fuzz {

// Says what did not hold, and aborts.
void require(bool holds, std::string_view property, std::string_view evidence = "");

// Valid UTF-8 with no control character but those allowed: a terminal and a log can take it.
void require_text(std::string_view text, std::string_view allowed_controls = "");

// Prometheus's text format, with no family or series twice.
void require_exposition(std::string_view text);

// A refusal gives its cause, in one line of text. True for a value.
template <class T>
bool accepted(const Result<T>& result) {
  if (result.failed()) {
    require(!result.error().message.empty(), "an error has a message");
    require_text(result.error().message);
  }
  return static_cast<bool>(result);
}

}  // namespace ibmedic::fuzz
