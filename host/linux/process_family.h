#pragma once

#include <csignal>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "host/linux/process_table.h"
#include "host/linux/step_cgroup.h"

namespace ibmedic {

constexpr const char* supervisor_name = "ibmedic-step";
// It tells a supervisor that its command's time is up.
constexpr int time_is_up = SIGALRM;
// How long a killed process may take to end before it counts as stuck in the kernel.
constexpr Duration kill_patience = 5s;

// A command and all that it has started: its process group, its cgroup, the orphans that its
// supervisor has adopted, and the descendants of these. Any process can find them from the mark.
class ProcessFamily {
 public:
  explicit ProcessFamily(const ProcessMark& leader)
      : leader_(leader), cgroup_(StepCgroup::find(leader)) {}

  // A supervisor reaps the leader last, so it can be found for as long as the family is in its
  // care.
  std::optional<int> supervisor() const;
  // The dead that have yet to be reaped are among them.
  std::vector<ProcessState> members();
  bool is_alive();

  void ask_to_stop();
  void kill();
  void remove_cgroup() const { cgroup_.remove(); }

 private:
  Result<ProcessState> leader_state() const;
  void send(std::initializer_list<int> signals);

  ProcessMark leader_;
  StepCgroup cgroup_;
  // Without a supervisor or a cgroup, nothing else ties a member to the family once its parent
  // ends.
  std::set<std::pair<int, std::uint64_t>> seen_;
};

}  // namespace ibmedic
