#include "agent/timeline/timeline.h"

namespace ibmedic {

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
  const StoredTimeline& older = older_.or_empty();
  Timeline timeline{merge_events(older.events, recent.events), older.losses};
  timeline.losses.insert(timeline.losses.end(), recent.losses.begin(), recent.losses.end());
  if (older_.failed())
    timeline.notes.push_back("The older events cannot be read: " + older_.error().message);
  return timeline;
}

}  // namespace ibmedic
