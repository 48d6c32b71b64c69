#pragma once

#include <functional>
#include <optional>
#include <string>

#include "health/history.h"
#include "host/state_file.h"

namespace ibmedic {

// Keeps the checks' history in the state directory, which `serve` and one-shot commands share.
// Where that cannot be written, the history lives as long as the process.
class HistoryStore {
 public:
  // With no directory, nothing is read or stored.
  HistoryStore(std::string directory, History history);

  // Returns the history that is stored now, or an empty one.
  static History peek(const std::string& directory);

  // Without `may_store`, what the snapshot adds stays in this process.
  const History& advance(const Snapshot& snapshot, const HealthSettings& settings,
                         const DeviceFilter& filter, bool may_store);
  // As the last call of advance() left it.
  const History& current() const { return history_; }
  // Changes the history and stores it, with no other process in between.
  Outcome amend(const std::function<Outcome(History&)>& change);

  // Says that a stored history was damaged, for a day after that was noticed.
  std::optional<std::string> loss_note(WallTime now) const;

  // Holds an error if the last try to store the history failed, so that it will not outlast this
  // process.
  const Outcome& stored() const { return stored_; }

 private:
  // Returns true if another process has stored a new history, which then replaces ours.
  bool reload(const Machine& here);
  void recover(const Machine& here);
  bool has_late_try_failed();
  Outcome store(const Machine& here, bool has_news,
                const std::function<Outcome(bool reloaded)>& prepare);

  std::string directory_;
  StateFile<History> file_;
  // That file is written too often to be synced, so a power cut can leave it empty. This copy is
  // synced, and written only when there is news.
  StateFile<History> copy_;
  History history_;
  bool must_set_aside_ = false;
  std::optional<Duration> tried_at_;
  bool has_unstored_news_ = false;
  Outcome stored_ = done;
};

}  // namespace ibmedic
