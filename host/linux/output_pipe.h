#pragma once

#include <optional>

#include "host/linux/command_streams.h"

namespace ibmedic {

// Carries a supervised command's output. Unlike a file it has a bound, however long a daemon of
// that command goes on writing.
class OutputPipe {
 public:
  // Returns the command's end. That end is open for reading too, so its writers get no SIGPIPE even
  // if the supervisor is killed.
  Descriptor open();

  // For poll(). It is negative once the last writer has gone.
  int descriptor() const { return reader_.get(); }
  // Moves all that is in the pipe to the streams' output.
  void copy_to(const CommandStreams& streams);
  // If writers are left, this starts a process that discards their output and ends with the last of
  // them. Returns its id.
  std::optional<int> leave_to_discarder();

 private:
  Descriptor reader_;
};

}  // namespace ibmedic
