#include "host/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <deque>

#include "base/json.h"
#include "host/process/threads.h"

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

struct Line {
  Level level;
  std::string fields;
  spdlog::log_clock::time_point time = spdlog::log_clock::now();
  std::chrono::steady_clock::time_point queued_at = std::chrono::steady_clock::now();
};

void put_out(const Line& line) {
  const std::string& fields = line.fields;
  if (other_sink != nullptr) {
    other_sink(line.level,
               chosen_format == Format::json ? "{" + fields.substr(1) + "}" : fields.substr(1));
  } else {
    logger().log(line.time, {}, library_level(line.level), spdlog::string_view_t(fields));
  }
}

// spdlog's own queue counts lines and not bytes, and cannot be flushed under a deadline.
class LineQueue {
 public:
  void add(Line line) {
    const std::lock_guard lock(mutex_);
    if (bytes_ + line.fields.size() > byte_limit) {
      ++lost_;
      ++unmentioned_;
      return;
    }
    bytes_ += line.fields.size();
    lines_.push_back(std::move(line));
    added_.notify_one();
  }

  [[noreturn]] void keep_writing() {
    for (std::unique_lock lock(mutex_);;) {
      added_.wait(lock, [&] { return !lines_.empty(); });
      const Line& line = lines_.front();
      lock.unlock();
      put_out(line);
      if (std::ferror(stderr) != 0) ++lost_;
      std::clearerr(stderr);
      lock.lock();
      bytes_ -= line.fields.size();
      lines_.pop_front();
      if (!lines_.empty()) continue;
      emptied_.notify_all();
      if (const std::uint64_t count = std::exchange(unmentioned_, 0); count > 0) {
        lock.unlock();
        warn("lines of the log are lost, since it was not read",
             {{"count", std::to_string(count)}});
        lock.lock();
      }
    }
  }

  void flush(Duration patience) {
    std::unique_lock lock(mutex_);
    if (lines_.empty()) return;
    const auto deadline = lines_.front().queued_at + patience;
    emptied_.wait_until(lock, deadline, [&] { return lines_.empty(); });
  }

  std::uint64_t lost() const { return lost_; }

 private:
  static constexpr std::size_t byte_limit = std::size_t{256} << 10;

  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable emptied_;
  std::deque<Line> lines_;  // the first stays until it is written
  std::size_t bytes_ = 0;
  std::uint64_t unmentioned_ = 0;
  std::atomic<std::uint64_t> lost_ = 0;
};

LineQueue* line_queue = nullptr;  // never destroyed
bool is_log_a_file = false;

}  // namespace

Outcome start_writer() {
  auto queue = std::make_unique<LineQueue>();
  is_log_a_file = std::ftell(stderr) >= 0;
  Outcome started = start_thread([own = queue.get()] { own->keep_writing(); });
  if (started) line_queue = queue.release();
  return started;
}

void flush(Duration patience) {
  if (line_queue != nullptr) line_queue->flush(patience);
}

void flush_file(Duration patience) {
  if (is_log_a_file) flush(patience);
}

std::uint64_t lost_lines() { return line_queue != nullptr ? line_queue->lost() : 0; }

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
  if (line_queue == nullptr) return put_out({level, std::move(line)});
  line_queue->add({level, std::move(line)});
}

}  // namespace ibmedic::log
