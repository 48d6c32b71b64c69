#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// One line per event on standard error, as logfmt or JSON. Values are escaped, so that text from
// the host cannot forge a line or a field.
namespace ibmedic::log {

enum class Level { debug, info, warn, error };
enum class Format { logfmt, json };
using Detail = std::pair<std::string_view, std::string>;
using Details = std::initializer_list<Detail>;
using DetailList = std::vector<Detail>;

void configure(Level level, Format format);
// Sends the lines elsewhere, without their time. Call before any thread exists.
void divert(void (*sink)(Level level, const std::string& line));
// From now on the lines go through a bounded queue to a thread of their own, so that nobody hangs
// on a full pipe. Call before any other thread logs. After an error each writes its own lines.
Outcome start_writer();
// Waits until the queue is empty, or its oldest line is older than the patience.
void flush(Duration patience);
// The same, but only if the log is a file. No reader can hold that up.
void flush_file(Duration patience);
// Lines that found the queue full, or could not be written.
std::uint64_t lost_lines();

void write(Level level, std::string_view message, Details details = {});
// For details that are chosen at run time.
void write_list(Level level, std::string_view message, const DetailList& details);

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
