#include "agent/history_store.h"

#include <fmt/core.h>

#include "host/host.h"
#include "host/log.h"

namespace ibmedic {
namespace {

// When only counters have risen, the history is stored once in this period. Nothing is lost by
// that, since the next process to read the file sees the same rise in the counters.
constexpr Duration storing_period = 1min;

constexpr Duration loss_told_for = 24h;

StateFile<History> history_file(const std::string& directory) {
  return {directory + "/history.json", {.size_limit = 16 * mebibyte}};
}

StateFile<History> history_copy(const std::string& directory) {
  return {directory + "/history-synced.json",
          {.size_limit = 16 * mebibyte, .durability = Durability::on_disk}};
}

}  // namespace

HistoryStore::HistoryStore(std::string directory, History history)
    : directory_(std::move(directory)),
      file_(history_file(directory_)),
      copy_(history_copy(directory_)),
      history_(std::move(history)) {}

History HistoryStore::peek(const std::string& directory) {
  return history_file(directory).load().or_empty();
}

bool HistoryStore::reload(const Machine& here) {
  if (!file_.has_changed()) return false;
  auto loaded = file_.load();
  if (!loaded && loaded.error().cause == Cause::invalid) recover(here);
  if (loaded && loaded->is_of_other_machine(here))
    loaded = invalid(file_.path() + " came from another machine");
  must_set_aside_ = !loaded && loaded.error().cause == Cause::invalid;
  if (must_set_aside_) log::warn("the history is set aside", {{"error", loaded.error().message}});
  if (loaded) history_ = std::move(*loaded);
  return static_cast<bool>(loaded);
}

// A process that has the history in memory loses nothing with the file.
void HistoryStore::recover(const Machine& here) {
  if (history_.seen_on) return;
  auto copy = copy_.load();
  const bool is_restored = copy && !copy->is_of_other_machine(here);
  if (is_restored) history_ = std::move(*copy);
  history_.loss = {system_now().wall, is_restored};
}

std::optional<std::string> HistoryStore::loss_note(WallTime now) const {
  if (!history_.loss || now - history_.loss->noticed > loss_told_for) return std::nullopt;
  return fmt::format("The stored history was found damaged at {}, and {}",
                     format_time(history_.loss->noticed),
                     history_.loss->is_restored
                         ? "was restored from its copy. The latest error counts may be lost."
                         : "is lost. A card or a link that went missing before then goes unnoticed "
                           "unless `expect.ports` is set.");
}

Outcome HistoryStore::store(const Machine& here, bool has_news,
                            const std::function<Outcome(bool)>& prepare) {
  if (Outcome made = make_directories(directory_); !made) return made;
  // The lock file may belong to root, after a command was run by hand, and then cannot be opened.
  // Without the lock an update can be lost, but the file is still replaced atomically.
  const auto lock = lock_file(directory_ + "/history.lock", 500ms);
  if (!lock && lock.error().cause == Cause::timed_out) return lock.error();
  if (Outcome prepared = prepare(reload(here)); !prepared) return prepared;
  if (must_set_aside_) {
    if (const auto kept = file_.set_aside(); !kept) return kept.error();
    must_set_aside_ = false;
  }
  Outcome saved = file_.save(history_);
  if (!saved && !file_.is_queued()) return saved;
  const Outcome copied = has_news || file_stamp(copy_.path()) == 0 ? copy_.save(history_) : done;
  return saved ? copied : saved;
}

bool HistoryStore::has_late_try_failed() {
  if (!is_late(stored_)) return false;
  const Outcome& saved = file_.follow_save();
  const Outcome& copied = copy_.follow_save();
  if (file_.is_queued() || copy_.is_queued()) return false;
  stored_ = saved ? copied : saved;
  has_unstored_news_ &= !stored_;
  return !stored_;
}

const History& HistoryStore::advance(const Snapshot& snapshot, const HealthSettings& settings,
                                     const DeviceFilter& filter, bool may_store) {
  const Machine& here = snapshot.system.machine;
  const Duration now = snapshot.taken_at.steady;
  const bool must_retry = has_late_try_failed();
  if (!directory_.empty()) reload(here);
  const bool news = history_.advance(snapshot, settings, filter);
  const bool due =
      !tried_at_ || now - *tried_at_ >= storing_period || must_set_aside_ || news || must_retry;
  has_unstored_news_ |= news;
  if (directory_.empty() || !may_store || !due) return history_;

  tried_at_ = now;
  stored_ = store(here, has_unstored_news_, [&](bool reloaded) {
    if (reloaded) history_.advance(snapshot, settings, filter);
    return done;
  });
  has_unstored_news_ &= !stored_;
  return history_;
}

Outcome HistoryStore::amend(const std::function<Outcome(History&)>& change) {
  const Machine here = history_.machine;
  return store(here, true, [&](bool /*reloaded*/) { return change(history_); });
}

}  // namespace ibmedic
