#pragma once

#include <mutex>
#include <string>

#include "agent/options.h"
#include "agent/report.h"
#include "agent/timeline/timeline_file.h"

namespace ibmedic {

// Puts the stored timeline together. Any number of threads may use it.
class TimelineReader {
 public:
  explicit TimelineReader(const Options& options);

  // Gives all up to that report, or what the capture holds if one is replayed.
  Timeline read(const Report& report);

 private:
  Timeline with_older(const StoredTimeline& recent, const Snapshot& snapshot);

  const std::string directory_;
  const std::shared_ptr<const Capture> replay_;
  std::mutex mutex_;
  TimelineFile older_file_;
  Result<StoredTimeline> older_;
};

// Gives what is stored, and mends nothing.
Timeline peek_timeline(const std::string& directory, const Snapshot& snapshot);

inline Timeline timeline_of(const Options& options, const Report& report) {
  return TimelineReader(options).read(report);
}

}  // namespace ibmedic
