#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <unordered_set>

namespace ibmedic {

// The directory under which the node's files are mounted. Any number of threads may use it.
class NodeRoot {
 public:
  // The path has no final slash.
  explicit NodeRoot(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  // Follows symbolic links as the node would, so that an absolute link starts again at the node's
  // root and not at ours. openat2() can do this, but only since Linux 5.6.
  std::string resolve(std::string rest);

 private:
  bool is_known_directory(const std::string& path);
  void remember_directory(const std::string& path);

  const std::string path_;
  std::mutex mutex_;
  // One collection passes through the same few directories a hundred times. So for a moment, those
  // that have proved to be no links are not asked again.
  std::unordered_set<std::string> directories_;
  std::chrono::steady_clock::time_point forgotten_at_;
};

}  // namespace ibmedic
