#pragma once

#include <string>
#include <string_view>

#include "base/time.h"

namespace ibmedic {

// A weekly span in UTC, such as "Sat,Sun 02:00-06:00", "Mon-Fri 22:00-04:00" or "01:00-03:00".
// One that passes midnight belongs to the day on which it begins.
class Window {
 public:
  static Result<Window> parse(std::string_view text);

  bool is_open(WallTime time) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  unsigned days_ = 0;  // bit 0 is Monday
  Duration start_{};
  Duration length_{};
};

}  // namespace ibmedic
