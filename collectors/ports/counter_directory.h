#pragma once

#include "collectors/reader.h"

namespace ibmedic {

// Reads every file of a directory as a counter, whether or not its name is known.
class CounterDirectory {
 public:
  // Omni-Path has several hundred; more than this would be a fault that floods Prometheus.
  static constexpr std::size_t file_limit = 1024;

  // If `only` is not empty, just the files that it names are read.
  CounterDirectory(Attributes& start, const std::string& relative_path, Strings only = {});

  // Overwrites the last round's reading in place, which saves allocating it again.
  void update(const Round& round, Reading<Counters>& counters);
  // Whether the last update could list the directory.
  bool exists() const { return exists_; }
  void forget_failures() { attributes_.forget_failures(); }

 private:
  void list_files();

  Files& files_;
  Attributes attributes_;
  Strings only_;
  Reading<std::vector<LastingName>> names_;
  bool exists_ = false;
  std::size_t over_limit_ = 0;
};

}  // namespace ibmedic
