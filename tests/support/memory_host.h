#pragma once

#include <map>
#include <mutex>
#include <string>

#include "host/host.h"

namespace ibmedic {

// A node in memory, with a clock that the test moves and a count of every read.
class MemoryHost : public Host {
 public:
  void write(const std::string& path, Result<std::string> content);
  void link(const std::string& path, std::string target);
  // Removes the path and all below it.
  void remove(const std::string& path);
  // What ask() and ask_kernel() give for the topic, in place of asking.
  void answer(const std::string& topic, Result<std::string> text);
  void advance(Duration time);
  void step_wall_clock(Duration time);
  int reads_of(const std::string& path);

  Instant now() override;
  Result<std::string> extract(const std::string& path, const Extractor& extractor) override;
  Result<Strings> list(const std::string& path) override;
  Result<std::string> read_link(const std::string& path) override;
  Result<FileStatus> status(const std::string& path) override;
  Result<std::string> ask(const std::string& topic, const Question& question) override;

 private:
  std::mutex mutex_;
  std::map<std::string, Result<std::string>> files_;
  std::map<std::string, std::string> links_;
  std::map<std::string, Result<std::string>> answers_;
  std::map<std::string, int> reads_;
  Instant now_{WallTime(1'800'000'000s), 1000s};
};

}  // namespace ibmedic
