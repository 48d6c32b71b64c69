#include "agent/timeline/timeline_file.h"

#include <fmt/core.h>

#include "host/host.h"
#include "host/log.h"

namespace ibmedic {
namespace {

constexpr std::size_t timeline_size_limit = 16 * mebibyte;

}  // namespace

TimelineFile::TimelineFile(std::string path)
    : file_(std::move(path),
            {.size_limit = timeline_size_limit, .durability = Durability::on_disk}) {}

TimelineFile TimelineFile::recent(const std::string& directory) {
  return TimelineFile(directory + "/timeline.json");
}

TimelineFile TimelineFile::older(const std::string& directory) {
  return TimelineFile(directory + "/timeline-older.json");
}

Result<StoredTimeline> TimelineFile::load(const Machine& here, WallTime now) {
  auto timeline = file_.load();
  needs_mending_ = !timeline && timeline.error().cause == Cause::invalid;
  if (needs_mending_) {
    const std::string cause = timeline.error().message;
    timeline = salvage_timeline(read_own_file(file_.path(), timeline_size_limit).or_empty());
    timeline->add_loss({now, fmt::format("The timeline was damaged, and events may be lost: {}. "
                                         "{} of that file could still be read.",
                                         cause, count_of(timeline->events.size(), "event"))});
  }
  if (timeline && timeline->machine.is_other_than(here)) {
    needs_mending_ = true;
    timeline = StoredTimeline();
    timeline->add_loss({now, fmt::format("The timeline in {} came from another machine, so its "
                                         "events are left out.",
                                         file_.path())});
  }
  return timeline;
}

// The file is copied and not moved, or a kill before the next write would lose what was saved from
// it. The copy is named after its content, so it replaces no other.
Result<std::string> TimelineFile::keep_aside() const {
  const auto content = read_own_file(file_.path(), timeline_size_limit);
  if (!content) return file_.set_aside(fmt::format("-{:x}", file_stamp(file_.path())));
  std::string kept = fmt::format("{}.set-aside-{:08x}", file_.path(), stable_hash(*content));
  const Outcome copied = replace_file(kept, *content, Audience::everyone, Durability::on_disk);
  if (!copied) return copied.error();
  return kept;
}

Outcome TimelineFile::save(StoredTimeline& timeline) {
  remove_leftovers(file_.path());
  if (!needs_mending_ || timeline.losses.empty()) return file_.save(timeline);
  const auto kept = keep_aside();
  if (!kept) return kept.error();
  std::string& text = timeline.losses.back().text;
  const std::size_t length = text.size();
  text += " It is set aside as " + *kept + ".";
  Outcome saved = file_.save(timeline);
  needs_mending_ = !saved && !file_.is_queued();
  if (!needs_mending_) {
    log::warn("the timeline is set aside", {{"error", text}});
  } else {
    text.resize(length);
  }
  return saved;
}

Result<std::unique_ptr<FileLock>> lock_timeline(const std::string& directory, Duration patience) {
  make_directories(directory);
  auto lock = lock_file(directory + "/timeline.lock", patience);
  if (lock || lock.error().cause == Cause::timed_out) return lock;
  return std::unique_ptr<FileLock>();
}

}  // namespace ibmedic
