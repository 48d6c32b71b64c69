#pragma once

#include <memory>
#include <string>

#include "healing/journal/journal.h"
#include "host/own_files.h"

namespace ibmedic {

// Healing's files in the state directory.
class HealingStore {
 public:
  explicit HealingStore(std::string directory) : directory_(std::move(directory)) {}

  const std::string& directory() const { return directory_; }

  // Only the holder of this lock writes the journal or runs a hook.
  Result<std::unique_ptr<FileLock>> lock(Duration patience) const;
  bool is_pass_running() const;
  // Waits until no collector has an RDMA device open, and keeps them from opening one for as long
  // as the returned lock is held.
  Result<std::unique_ptr<FileLock>> keep_collectors_off_rdma() const;

  // Returns an empty journal when there is none yet. A damaged one is an error and stays where it
  // is, since starting afresh would forget the attempt limit.
  Result<Journal> load() const;
  Outcome save(const Journal& journal) const;
  // An attempt must not start unless its result can be written too.
  Outcome check_room() const;
  std::uint64_t stamp() const;
  // Keeps the journal under another name, which is returned.
  Result<std::string> set_aside(WallTime now) const;

  // The log holds the output of the latest steps. Only its end is kept, and a failure to write it
  // does not stop a repair.
  std::string load_log() const;
  void save_log(std::string_view text) const;

  // Pausing needs no lock, so that it takes effect during a long repair too.
  Outcome set_paused(bool paused) const;
  bool is_paused() const;

 private:
  std::string journal_path() const { return directory_ + "/journal.json"; }
  std::string lock_path() const { return directory_ + "/heal.lock"; }
  std::string log_path() const { return directory_ + "/hook.log"; }
  std::string pause_path() const { return directory_ + "/paused.json"; }

  std::string directory_;
};

}  // namespace ibmedic
