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

// Whether that process, or any member of the process group that it led, is still running.
bool is_group_alive(const ProcessMark& leader);
// Asks the process group to stop, and kills it after `grace`. Returns false if a member is stuck in
// the kernel and survives that.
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
  // If set, a shared lock on this file is held for as long as the command runs, or until all that
  // it started has been ended after a timeout, even if this process is killed. The daemons that a
  // finished command leaves behind do not hold it.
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

// Runs the command in a session of its own. A timeout ends its whole process group.
Completion run_command(const Command& command);

}  // namespace ibmedic
