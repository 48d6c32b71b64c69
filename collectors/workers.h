#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "collectors/reader.h"

namespace ibmedic {

using Deadline = std::chrono::steady_clock::time_point;

// Runs readers off the caller's thread, under a deadline. One thread does all the work while
// reads are quick; more join in only while readers wait behind slow ones. A reader that is stuck
// keeps its one thread, and is neither started again nor waited for until it returns.
class Workers {
 public:
  // These are started at once, so that one is left beside a hung read even if the process has
  // reached its limit of threads by then.
  static constexpr std::size_t threads_at_rest = 2;
  static constexpr std::size_t most_threads = 64;  // those that are stuck included

  enum class Wait { none, for_thread, for_lane };
  struct Run {
    std::optional<Deadline> started;  // lies in an earlier round if the reader is stuck since then
    std::optional<Deadline> finished;
    Wait wait = Wait::none;  // why it has not started
    Reader::Parts parts;
  };
  using Runs = std::map<const Reader*, Run>;

  Workers();
  ~Workers();

  // Calls must not overlap. The result has an entry for each given reader, and for each part that a
  // read() returned.
  Runs run(const Reader::Parts& readers, const Round& round, Deadline deadline);

  // The runs of the round in progress, or none. Any thread may call it.
  Runs so_far() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;  // shared, since a stuck thread can outlive this object
};

}  // namespace ibmedic
