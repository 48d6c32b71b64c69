#pragma once

#include <optional>
#include <string>

#include "health/timeline/stored_timeline.h"
#include "host/state_file.h"

namespace ibmedic {

// One of the timeline's two files. Whoever saves it holds lock_timeline().
class TimelineFile {
 public:
  static TimelineFile recent(const std::string& directory);
  static TimelineFile older(const std::string& directory);

  bool has_changed() const { return file_.has_changed(); }
  bool is_queued() const { return file_.is_queued(); }
  const Outcome& follow_save() { return file_.follow_save(); }
  // Whether what was loaded came from a file that is still to be set aside.
  bool needs_mending() const { return needs_mending_; }

  // Of a damaged file it gives what can be read, and of another machine's nothing, each with the
  // loss. It fails for a file that must be left alone, and is absent if there is none.
  Result<StoredTimeline> load(const Machine& here, WallTime now);
  // Returns once the content is on the disk. The loss is told where the old file has been kept.
  Outcome save(StoredTimeline& timeline);

 private:
  explicit TimelineFile(std::string path);
  Result<std::string> keep_aside() const;

  StateFile<StoredTimeline> file_;
  bool needs_mending_ = false;
};

// Gives no lock, and no error, where the lock file cannot be opened, as when it belongs to root
// after a command was run by hand. Each file is still replaced atomically.
Result<std::unique_ptr<FileLock>> lock_timeline(const std::string& directory, Duration patience);

}  // namespace ibmedic
