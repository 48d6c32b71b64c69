#include "host/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "base/json.h"

namespace ibmedic::log {
namespace {

constexpr std::size_t value_limit = 2048;
std::atomic<Format> chosen_format{Format::logfmt};
void (*other_sink)(Level, const std::string&) = nullptr;

// The logger is never destroyed, because a thread that is stuck in a read may outlive main().
spdlog::logger& logger() {
  static auto* const instance =
      new spdlog::logger("ibmedic", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return *instance;
}

spdlog::level::level_enum library_level(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

// spdlog writes the line and its time, but it knows no fields, so logfmt and JSON are put together
// here.
void append(std::string& line, std::string_view key, std::string_view value) {
  const std::string text = printable(value, value_limit);
  if (chosen_format == Format::json) {
    line += fmt::format(R"(,"{}":{})", key, Json(text).dump());
  } else {
    const bool bare = !text.empty() && text.find_first_of(" \"=\\") == std::string::npos;
    line += fmt::format(" {}={}", key, bare ? text : Json(text).dump());
  }
}

}  // namespace

void configure(Level level, Format format) {
  chosen_format = format;
  logger().set_level(library_level(level));
  logger().set_pattern(format == Format::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ"%v})"
                                              : "time=%Y-%m-%dT%H:%M:%S.%eZ%v",
                       spdlog::pattern_time_type::utc);
  // A closed log pipe is no reason to stop, and there is nowhere left to report it.
  logger().set_error_handler([](const std::string& /*message*/) {});
}

void divert(void (*sink)(Level level, const std::string& line)) { other_sink = sink; }

void write(Level level, std::string_view message, Details details) {
  write_list(level, message, details);
}

void write_list(Level level, std::string_view message, const DetailList& details) {
  if (!logger().should_log(library_level(level))) return;
  constexpr std::string_view level_names[] = {"debug", "info", "warn", "error"};
  std::string line;
  append(line, "level", level_names[static_cast<int>(level)]);
  append(line, "msg", message);
  for (const auto& [key, value] : details) append(line, key, value);
  if (other_sink != nullptr)
    return other_sink(level,
                      chosen_format == Format::json ? "{" + line.substr(1) + "}" : line.substr(1));
  logger().log(library_level(level), spdlog::string_view_t(line));
}

}  // namespace ibmedic::log
