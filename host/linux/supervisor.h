#pragma once

#include "host/linux/child.h"
#include "host/linux/command_streams.h"
#include "host/linux/node_entry.h"
#include "host/process/process.h"

// A supervisor is a forked process that is the parent of one command, and outlives the pass if it
// has to. It holds the command's lock, adopts its orphans, bounds its output and ends all of it at
// the timeout.
namespace ibmedic {

// It sends the pass three of these: when the command's process exists, when the pass has sent one
// byte and the program has started, and at the end.
struct SupervisorReport {
  int error = 0;  // an errno value, after which no further report comes
  int id = 0;
  int wait_status = 0;
  bool timed_out = false;
  bool is_stuck = false;  // a process has survived SIGKILL, and the supervisor stays with it
};

// Call it in the child of a fork(). `line` is its socket to the pass.
[[noreturn]] void supervise(const Command& command, const NodeEntry& entry,
                            const CommandStreams& streams, Descriptor lock, int line);

}  // namespace ibmedic
