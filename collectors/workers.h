#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "collectors/reader.h"

namespace ibmedic {

using Deadline = std::chrono::steady_clock::time_point;

// Runs readers off the caller's thread, under a deadline. One thread does all the work while
// reads are quick; more start only while readers wait behind slow ones. A reader that is stuck
// keeps its one thread, and is neither started again nor waited for until it returns.
class Workers {
 public:
  struct Run {
    std::optional<Deadline> started;  // lies in an earlier round if the reader is stuck since then
    std::optional<Deadline> finished;
    Reader::Parts parts;
  };
  using Runs = std::map<const Reader*, Run>;

  Workers();
  ~Workers();

  // Calls must not overlap. The result has an entry for each given reader, and for each part that a
  // read() returned.
  Runs run(const Reader::Parts& readers, const Round& round, Deadline deadline);

  // Brings the deadline of the run in progress forward. Any thread may call it.
  void hurry(Deadline deadline);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;  // shared, since a stuck thread can outlive this object
};

}  // namespace ibmedic
