#include "agent/timeline_recorder.h"

#include "agent/history_store.h"
#include "agent/timeline/event_output.h"
#include "agent/timeline/repair_events.h"
#include "host/host.h"
#include "host/process/heap.h"

namespace ibmedic {
namespace {

// The recent events come near this only while the older ones cannot be written.
constexpr std::size_t recent_timeline_bytes = 3 * mebibyte / 4;
constexpr std::size_t unlogged_limit = 100;
constexpr std::size_t untold_limit = 1000;
constexpr Duration timeline_retry_period = 5s;
constexpr Duration loss_is_news_for = 24h;

}  // namespace

TimelineRecorder::TimelineRecorder(std::string directory)
    : directory_(std::move(directory)), file_(TimelineFile::recent(directory_)) {
  if (!directory_.empty()) earlier_history_ = HistoryStore::peek(directory_);
}

// The recent file has been lost, and new events must still come after those of the older one.
void TimelineRecorder::start_after_older(StoredTimeline& timeline, const Snapshot& snapshot) const {
  const auto older =
      TimelineFile::older(directory_).load(snapshot.system.machine, snapshot.taken_at.wall);
  timeline.last_id = std::max(timeline.last_id, older.or_empty().last_id);
  if (timeline.look) return;
  const Events all = merge_events(older.or_empty().events, timeline.events);
  timeline.look = Look{.boot = all.empty() ? 0 : all.back().boot + 1};
}

void TimelineRecorder::reload(const Snapshot& snapshot) {
  if (!file_.has_changed() && timeline_->look) return;
  auto loaded = file_.load(snapshot.system.machine, snapshot.taken_at.wall);
  // If the file has been removed under this process, it is written again at once.
  const bool is_removed = loaded.absent() && look_.has_looked;
  stored_ = loaded.failed() || is_removed ? Outcome(loaded.error()) : Outcome(done);
  tried_at_.reset();
  if (loaded.failed() && timeline_->look) return;
  StoredTimeline timeline = std::move(loaded).or_empty();
  if (!timeline.look && look_.has_looked) timeline.look = look_;
  if (!timeline.look || timeline.last_id == 0 || file_.needs_mending())
    start_after_older(timeline, snapshot);
  look_ = *timeline.look;
  if (earlier_history_) look_.catch_up_with(*earlier_history_);
  is_look_of_other_process_ = true;
  has_unstored_events_ = false;
  untold_.clear();
  timeline_ = std::make_shared<const StoredTimeline>(std::move(timeline));
}

// Only the server's own user may test its lock, and to others a server is taken to run.
bool TimelineRecorder::is_beside_server(const Report& report) const {
  if (!report.config->collectors.one_shot) return false;
  const auto locked = is_locked(directory_ + "/serve.lock");
  return locked ? *locked : locked.error().cause == Cause::denied;
}

Events TimelineRecorder::follow(Look& look, const Report& report, bool is_beside_server) const {
  const Snapshot& snapshot = report.snapshot;
  // A command that judges the node in another way than the server beside it records nothing.
  if (!report.incidents || report.incidents->is_private) return {};
  // What a slow look has seen may be out of date. Nothing is lost, since the counters keep it.
  if (is_look_of_other_process_ && look.is_newer_than(snapshot)) return {};
  const CollectorSettings& collectors = report.config->collectors;
  const bool is_first = !look.has_looked;
  Events events = follow_node(look, {.snapshot = snapshot,
                                     .assessment = report.assessment,
                                     .incidents = *report.incidents,
                                     .boot_grace = report.config->health.boot_grace,
                                     .device_filter = collectors.device_filter,
                                     .is_one_shot = collectors.one_shot,
                                     .is_beside_server = is_beside_server});
  const Events repairs = follow_repairs(look, report.healing.journal->or_empty(), snapshot);
  if (!is_first) events.insert(events.end(), repairs.begin(), repairs.end());
  return events;
}

void TimelineRecorder::move_to_older(StoredTimeline& timeline, const Snapshot& snapshot) const {
  const Events overflow = timeline.overflow();
  if (overflow.empty()) return;
  if (!stored_) return trim_events(timeline.events, recent_timeline_bytes);
  TimelineFile file = TimelineFile::older(directory_);
  auto loaded = file.load(snapshot.system.machine, snapshot.taken_at.wall);
  StoredTimeline older = std::move(loaded).or_empty();
  older.machine = timeline.machine;
  older.last_id = timeline.last_id;
  older.events = merge_events(older.events, overflow);
  trim_events(older.events, StoredTimeline::older_bytes);
  if (file.save(older)) {
    timeline.events.erase(timeline.events.begin(), timeline.events.begin() + std::ssize(overflow));
  } else {
    trim_events(timeline.events, recent_timeline_bytes);
  }
}

void TimelineRecorder::update(const Report& report, bool is_beside_server, const Follow& follow) {
  const Snapshot& snapshot = report.snapshot;
  tried_at_ = snapshot.taken_at.steady;
  const auto lock = lock_timeline(directory_, report.config->collectors.one_shot ? 2s : 500ms);
  // The look stays as it was, so the next one finds the same events.
  if (!lock) {
    stored_ = lock.error();
    return;
  }
  reload(snapshot);
  const Look before = look_;
  const Events events = follow(look_);
  const bool has_backlog = !is_beside_server && !timeline_->unlogged.empty();
  if (events.empty() && look_ == before && stored_ && !has_backlog && !file_.needs_mending())
    return;

  StoredTimeline timeline = *timeline_;
  timeline.machine.learn(snapshot.system.machine);
  timeline.look = look_;
  for (const Event& event : events) timeline.add(event);
  Events& unlogged = timeline.unlogged;
  unlogged.insert(unlogged.end(), events.begin(), events.end());
  Events logged = is_beside_server ? Events() : std::exchange(unlogged, {});
  if (unlogged.size() > unlogged_limit)
    unlogged.erase(unlogged.begin(), unlogged.end() - unlogged_limit);

  const std::size_t recent_count = timeline.events.size();
  move_to_older(timeline, snapshot);
  if (timeline.events.size() != recent_count) release_free_memory();
  stored_ = file_.save(timeline);
  has_unstored_events_ = !stored_ && (has_unstored_events_ || !events.empty());
  timeline_ = std::make_shared<const StoredTimeline>(std::move(timeline));
  // A command that can store nothing would log the same standing findings at every run.
  if (!stored_ && !before.has_looked && report.config->collectors.one_shot) return;
  untold_.insert(untold_.end(), logged.begin(), logged.end());
  if (is_late(stored_) && untold_.size() > untold_limit)
    untold_.erase(untold_.begin(), untold_.end() - untold_limit);
}

// Returns what it has logged.
Events TimelineRecorder::tell() {
  if (is_late(stored_) || file_.is_queued()) return {};
  told_ = timeline_;
  for (const Event& event : untold_) log_event(event);
  return std::exchange(untold_, {});
}

void TimelineRecorder::add_notes(Report& report) const {
  Timeline timeline{.losses = timeline_->losses};
  // An unwritable directory has the history's note, so this one waits until something is at stake.
  if (!stored_ && has_unstored_events_)
    timeline.notes.push_back("New events are not stored: " + stored_.error().message);
  for (std::string& note : timeline.notes_since(report.snapshot.taken_at.wall - loss_is_news_for))
    report.assessment.notes.push_back(std::move(note));
}

void TimelineRecorder::record(Report& report) {
  if (directory_.empty()) return;
  const Snapshot& snapshot = report.snapshot;
  if (file_.is_queued()) {
    stored_ = file_.follow_save();
    has_unstored_events_ &= !stored_;
    if (stored_) report.logged_events = tell();
  }
  reload(snapshot);
  const bool has_server = is_beside_server(report);

  // Most looks find nothing, and those take no lock.
  Look look = look_;
  const bool is_news = !follow(look, report, has_server).empty() || look != look_ ||
                       (!has_server && !timeline_->unlogged.empty());
  const bool is_retry_due =
      (!stored_ || file_.needs_mending()) && !file_.is_queued() &&
      (!tried_at_ || snapshot.taken_at.steady - *tried_at_ >= timeline_retry_period);
  if (is_news || is_retry_due) {
    update(report, has_server, [&](Look& latest) {
      Events events = follow(latest, report, has_server);
      latest.read_until = {system_now().steady};
      return events;
    });
  } else {
    look_ = std::move(look);
  }
  if (look_.seen.steady == snapshot.taken_at.steady) {
    is_look_of_other_process_ = false;
    earlier_history_.reset();
  }
  for (Event& event : tell()) report.logged_events.push_back(std::move(event));
  report.timeline = told_;
  report.timeline_stored = stored_;
  add_notes(report);
}

Outcome TimelineRecorder::record_deed(const Report& report, EventKind kind,
                                      const std::string& subject, const std::string& message) {
  update(report, is_beside_server(report), [&](Look& look) {
    Event event = event_now(look, report.snapshot, kind, subject, message);
    const Instant now = system_now();
    event.time = now.wall;
    event.steady = now.steady;
    return Events{event};
  });
  tell();
  return stored_;
}

}  // namespace ibmedic
