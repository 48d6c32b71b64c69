#pragma once

#include <memory>
#include <string>

#include "healing/journal/journal.h"
#include "host/own_files.h"

namespace ibmedic {

// Healing's files in the state directory. The simulation keeps them in memory.
class HealingStore {
 public:
  virtual ~HealingStore() = default;

  virtual const std::string& directory() const = 0;

  // Only the holder of this lock writes the journal or runs a hook.
  virtual Result<std::unique_ptr<FileLock>> lock(Duration patience) const = 0;
  virtual bool is_pass_running() const = 0;
  // A step holds this lock for as long as it runs.
  virtual std::string step_lock_path() const = 0;
  // Whether another process runs a pass or a step. Unlike is_pass_running() it is costly, and is
  // still right when the state directory has been removed.
  virtual Result<bool> is_in_use() const = 0;
  // Waits until no collector has an RDMA device open, and keeps them from opening one for as long
  // as the returned lock is held.
  virtual Result<std::unique_ptr<FileLock>> keep_collectors_off_rdma() const = 0;

  // Returns an empty journal when there is none yet. A damaged one is an error and stays where it
  // is, since starting afresh would forget the attempt limit.
  virtual Result<Journal> load() const = 0;
  virtual Outcome save(const Journal& journal) const = 0;
  // An attempt must not start unless its result can be written too.
  virtual Outcome check_room() const = 0;
  virtual std::uint64_t stamp() const = 0;
  // Keeps the journal under another name, which is returned.
  virtual Result<std::string> set_aside(WallTime now) const = 0;

  // The log holds the output of the latest steps. Only its end is kept, and a failure to write it
  // does not stop a repair.
  virtual std::string load_log() const = 0;
  virtual void save_log(std::string_view text) const = 0;

  // Pausing needs no lock, so that it takes effect during a long repair too.
  virtual Outcome set_paused(bool paused) const = 0;
  virtual Result<bool> is_paused() const = 0;
};

std::unique_ptr<HealingStore> open_healing_store(std::string directory);

}  // namespace ibmedic
