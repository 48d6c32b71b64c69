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
  void advance(Duration time);
  int reads_of(const std::string& path);

  Instant now() override;
  Result<std::string> extract(const std::string& path, const Extractor& extractor) override;
  Result<Strings> list(const std::string& path) override;
  Result<std::string> read_link(const std::string& /*path*/) override { return {}; }
  Result<FileStatus> status(const std::string& path) override;

 private:
  std::mutex mutex_;
  std::map<std::string, Result<std::string>> files_;
  std::map<std::string, int> reads_;
  Instant now_{WallTime(1'800'000'000s), 1000s};
};

}  // namespace ibmedic
