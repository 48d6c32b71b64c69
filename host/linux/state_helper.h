#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "host/linux/descriptor.h"
#include "host/own_files.h"

namespace ibmedic {

struct StateRequest {
  enum class Kind : std::uint8_t {
    stamp,
    read,
    replace,
    remove,
    rename,
    remove_leftovers,
    make_directories,
    writable_bytes,
    lock,
    unlock,
    is_locked
  };
  struct Head {
    Kind kind = Kind::stamp;
    std::uint64_t number = 0;  // a read's limit, a lock's name, or the stamp that a write expects
    bool is_conditional = false;
    Audience audience = Audience::everyone;
    Durability durability = Durability::cached;
    Sharing sharing = Sharing::exclusive;
  };

  Head head;
  std::string path;
  std::string text;  // the content, or the new name
};

struct StateReply {
  struct Head {
    bool has_failed = false;
    Cause cause = Cause::failed;
    std::uint64_t number = 0;
    // These two come with a stamp. A watched file is on a local filesystem.
    bool is_watched = false;
    bool is_absent = false;
  };

  Head head;
  std::string text;  // the content, or the error's message

  Outcome outcome() const { return head.has_failed ? Outcome(Error{head.cause, text}) : done; }
};

// Does the work in the state directory in a process of its own. The kernel keeps a process for as
// long as one of its threads waits for a frozen or dead filesystem, and that must not be `serve`.
class StateHelper {
 public:
  // The helper has the inotify instance `changes` watch the directory.
  StateHelper(std::string directory, int changes);

  // Calls must not overlap. Without the process, the caller's thread does the work.
  StateReply ask(const StateRequest& request);

 private:
  [[noreturn]] void serve(int line);
  StateReply perform(const StateRequest& request);
  StateReply stamp(const std::string& path);
  Result<std::uint64_t> replace(const StateRequest& request) const;

  std::string directory_;
  int changes_;
  int watch_ = -1;
  Descriptor line_;
  std::map<std::uint64_t, std::unique_ptr<FileLock>> locks_;
};

}  // namespace ibmedic
