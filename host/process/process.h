#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

// Identifies one process. The start time is part of it, because the system reuses process ids.
struct ProcessMark {
  int id = 0;
  std::uint64_t start_ticks = 0;
};

// Whether that command, or anything that it started, is still running. The daemons of a command
// with a `lock_path` no longer count once it has exited in time.
bool is_group_alive(const ProcessMark& leader);
// Asks all of those to stop, and kills them after `grace`. Returns false if one is stuck in the
// kernel and survives that.
bool end_group(const ProcessMark& leader, Duration grace);

struct Command {
  Strings arguments;    // the first is the program's path; no shell is involved
  Strings environment;  // all of it, as NAME=value
  std::string input;
  Duration timeout{};
  Duration grace = 10s;  // from the request to stop until the kill
  std::size_t output_limit = std::size_t{256} * 1024;
  bool on_node = false;  // in the namespaces of process 1, and outside this one's cgroup
  // Text that is added to the command line as it is. Only Windows uses it, where each program
  // splits its own command line and some do not follow the usual rules of quoting.
  std::string unquoted_tail;
  std::string directory;
  // If set, the command is contained, even if this process is killed: all that it started is ended
  // at its timeout or when a signal kills it, and the output of its daemons is bounded. A shared
  // lock on this file is held from before `before_start` until then, or until the command exits.
  // Its daemons do not hold it. If the file cannot be made, the command runs without the lock,
  // since a step that puts the node back in order must not fail for a broken disk.
  std::string lock_path;
  // Called when the process exists and before the program starts. A failure keeps it from starting.
  std::function<Outcome(const ProcessMark&)> before_start;
  // Called now and then with the end of the output so far, when there is more.
  std::function<void(const std::string&)> on_output;
};

struct Completion {
  Result<int> exit_code;  // an error when it could not start, timed out or died by a signal
  std::string output;     // the end of standard output and error
};

// Runs the command as the leader of a process group, in a new session. A timeout ends it as
// end_group() does.
Completion run_command(const Command& command);

}  // namespace ibmedic
