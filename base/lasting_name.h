#pragma once

#include <string>

namespace ibmedic {

// A name that the process keeps once, and for ever. It is copied as a pointer, and every port that
// has a file of this name shares its bytes. Use it only for names from a small set, such as those
// that a driver gives its counters.
class LastingName {
 public:
  LastingName() : LastingName("") {}
  LastingName(const std::string& text);
  LastingName(const char* text) : LastingName(std::string(text)) {}

  const std::string& text() const { return *text_; }
  bool operator==(const LastingName&) const = default;

 private:
  const std::string* text_;
};

}  // namespace ibmedic
