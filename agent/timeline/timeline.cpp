#include "agent/timeline/timeline.h"

namespace ibmedic {
namespace {

Timeline joined(const Result<StoredTimeline>& older, const StoredTimeline& recent) {
  Timeline timeline{merge_events(older.or_empty().events, recent.events), older.or_empty().losses};
  timeline.losses.insert(timeline.losses.end(), recent.losses.begin(), recent.losses.end());
  if (older.failed())
    timeline.notes.push_back("The older events cannot be read: " + older.error().message);
  return timeline;
}

}  // namespace

TimelineReader::TimelineReader(const Options& options)
    : directory_(options.state_directory),
      replay_(options.replay),
      older_file_(TimelineFile::older(directory_)) {}

Timeline TimelineReader::read(const Report& report) {
  if (replay_) {
    return replay_->timeline.value_or(
        Timeline{.notes = {"This capture has no timeline: an earlier release made it."}});
  }
  if (!report.timeline) return {};
  Timeline timeline = with_older(*report.timeline, report.snapshot);
  if (!report.timeline_stored)
    timeline.notes.push_back("New events are not stored: " +
                             report.timeline_stored.error().message);
  return timeline;
}

// An event is written to the older file before it leaves the recent one. They are read in the
// opposite order, so none is missed without a lock.
Timeline TimelineReader::with_older(const StoredTimeline& recent, const Snapshot& snapshot) {
  const std::lock_guard guard(mutex_);
  const auto reload = [&] {
    if (older_file_.has_changed())
      older_ = older_file_.load(snapshot.system.machine, snapshot.taken_at.wall);
  };
  reload();
  if (older_file_.needs_mending()) {
    const auto lock = lock_timeline(directory_, 500ms);
    reload();
    if (lock && older_file_.needs_mending()) older_file_.save(*older_);
  }
  return joined(older_, recent);
}

Timeline peek_timeline(const std::string& directory, const Snapshot& snapshot) {
  const auto load = [&](TimelineFile file) {
    return file.load(snapshot.system.machine, snapshot.taken_at.wall);
  };
  const auto recent = load(TimelineFile::recent(directory));
  Timeline timeline = joined(load(TimelineFile::older(directory)), recent.or_empty());
  if (recent.failed())
    timeline.notes.push_back("The recent events cannot be read: " + recent.error().message);
  return timeline;
}

}  // namespace ibmedic
