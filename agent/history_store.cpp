#include "agent/history_store.h"

#include "base/stored.h"
#include "host/host.h"
#include "host/log.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

constexpr std::size_t history_limit = 16 * mebibyte;
// Counters that merely rise can wait: whoever reads the file next sees the same rise in them.
constexpr Duration storing_period = 1min;

std::string path_in(const std::string& directory) { return directory + "/history.json"; }

Result<History> load(const std::string& path) {
  return read_own_file(path, history_limit).then([&](const std::string& text) -> Result<History> {
    auto history = from_document<History>(text, History::format_version);
    if (!history) return history.error().within(path);
    return history;
  });
}

}  // namespace

HistoryStore::HistoryStore(std::string directory, History history)
    : directory_(std::move(directory)), history_(std::move(history)) {}

History HistoryStore::peek(const std::string& directory) {
  return load(path_in(directory)).or_empty();
}

bool HistoryStore::reload(const Machine& here) {
  const std::uint64_t stamp = file_stamp(path_in(directory_));
  if (std::exchange(stamp_, stamp) == stamp) return false;
  auto loaded = load(path_in(directory_));
  if (loaded && loaded->is_of_other_machine(here))
    loaded = invalid(path_in(directory_) + " came from another machine");
  must_set_aside_ = !loaded && loaded.error().cause == Cause::invalid;
  untouchable_.reset();
  if (must_set_aside_) log::warn("the history is set aside", {{"error", loaded.error().message}});
  if (loaded.failed() && !must_set_aside_) untouchable_ = loaded.error();
  if (loaded) history_ = std::move(*loaded);
  return static_cast<bool>(loaded);
}

Outcome HistoryStore::store(const Machine& here, const std::function<Outcome(bool)>& prepare) {
  if (Outcome made = make_directories(directory_); !made) return made;
  // The lock may be root's, from a command run by hand. Without it an update can be lost, but
  // the file is still replaced whole.
  const auto lock = lock_file(directory_ + "/history.lock", 500ms);
  if (!lock && lock.error().cause == Cause::timed_out) return lock.error();
  if (Outcome prepared = prepare(reload(here)); !prepared) return prepared;
  if (untouchable_) return *untouchable_;

  const std::string path = path_in(directory_);
  if (must_set_aside_) {
    if (Outcome moved = rename_file(path, path + ".set-aside"); !moved) return moved;
    must_set_aside_ = false;
  }
  Outcome written = replace_file(path, to_document(history_, History::format_version),
                                 Audience::everyone, Durability::cached);
  if (written) stamp_ = file_stamp(path);
  return written;
}

const History& HistoryStore::advance(const Snapshot& snapshot, const HealthSettings& settings) {
  const Machine& here = snapshot.system.machine;
  const Duration now = snapshot.taken_at.steady;
  if (!directory_.empty()) reload(here);
  const bool news = history_.advance(snapshot, settings);
  const bool due = !tried_at_ || now - *tried_at_ >= storing_period || must_set_aside_ || news;
  if (directory_.empty() || !due) return history_;

  tried_at_ = now;
  stored_ = store(here, [&](bool reloaded) {
    if (reloaded) history_.advance(snapshot, settings);
    return done;
  });
  return history_;
}

Outcome HistoryStore::amend(const std::function<Outcome(History&)>& change) {
  const Machine here = history_.machine;
  return store(here, [&](bool /*reloaded*/) { return change(history_); });
}

}  // namespace ibmedic
