#pragma once

#include "host/linux/state_helper.h"
#include "host/linux/state_queue.h"

namespace ibmedic {

// The functions of own_files.h for the state directory, as host/state_writer.h describes them. On
// a local filesystem, what only asks whether anything has changed is answered from memory until
// inotify tells of a change, and wakes nobody. Any number of threads may use it.
class StateDirectory {
 public:
  StateDirectory(std::string directory, Duration patience);

  // Returns null if the caller is to do the work on this path itself.
  static StateDirectory* of(const std::string& path);

  std::uint64_t stamp(const std::string& path);
  Result<std::string> read(const std::string& path, std::size_t limit);
  // For a request that replaces or removes a file.
  Outcome write(StateRequest request);
  // For any other request that gives only a number.
  Result<std::uint64_t> ask(StateRequest::Kind kind, const std::string& path,
                            const std::string& text = "");
  Result<std::unique_ptr<FileLock>> lock(const std::string& path, Duration patience,
                                         Sharing sharing);
  Result<bool> is_locked(const std::string& path);

  Outcome outcome_of_write(const std::string& path);
  bool is_behind();
  StateQueue& queue() { return queue_; }

 private:
  class HelpersLock;
  class OwnLock;

  struct File {
    std::uint64_t stamp = 0;
    // It stays as it was after a late write of our own, which is no news to the writer.
    std::uint64_t told_stamp = 0;
    bool is_absent = false;
    bool is_local = false;
    bool is_doubtful = false;  // the last question about it was late
    std::optional<Duration> known_since;
    std::uint64_t changes = 0;

    std::optional<StateRequest> next_write;
    std::shared_ptr<StateQueue::Job> writing;  // the last that was queued, until it has ended
    bool is_write_late = false;
    Outcome written = done;

    // For a lock file that is asked about in every collection. It holds no lock.
    Descriptor spare;
    std::uint64_t spare_stamp = 0;
  };

  std::optional<StateReply> reply_to(StateRequest request);
  void note_changes();
  bool is_known_absent(const std::string& path);
  void write_next(const std::string& path);
  std::pair<Descriptor, std::uint64_t> take_spare(const std::string& path);
  void keep_spare(const std::string& path, Descriptor file, std::uint64_t its_stamp);
  Result<std::unique_ptr<FileLock>> try_lock(const std::string& path, Sharing sharing);

  const std::string directory_;
  const Descriptor changes_;
  // Only the queue's thread uses these two.
  StateHelper helper_;
  std::uint64_t last_lock_ = 0;
  StateQueue queue_;

  // It may be held while the queue's is taken, and never the other way round.
  std::mutex mutex_;
  std::map<std::string, File> files_;
  std::size_t queued_bytes_ = 0;
  std::size_t late_writes_ = 0;
};

}  // namespace ibmedic
