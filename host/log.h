#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

// One line per event on standard error, as logfmt or JSON. Values are escaped, so that text from
// the host cannot forge a line or a field.
namespace ibmedic::log {

enum class Level { debug, info, warn, error };
enum class Format { logfmt, json };
using Details = std::initializer_list<std::pair<std::string_view, std::string>>;

void configure(Level level, Format format);
// Sends the lines elsewhere, without their time. Call before any thread exists.
void divert(void (*sink)(Level level, const std::string& line));
void write(Level level, std::string_view message, Details details = {});

inline void debug(std::string_view message, Details details = {}) {
  write(Level::debug, message, details);
}
inline void info(std::string_view message, Details details = {}) {
  write(Level::info, message, details);
}
inline void warn(std::string_view message, Details details = {}) {
  write(Level::warn, message, details);
}
inline void error(std::string_view message, Details details = {}) {
  write(Level::error, message, details);
}

}  // namespace ibmedic::log
