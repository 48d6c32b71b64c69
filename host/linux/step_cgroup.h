#pragma once

#include <string>
#include <vector>

#include "host/process/process.h"

namespace ibmedic {

// The cgroup of one command, named after its mark. It has no controllers, and only keeps track of
// what the command starts. Where there is no such cgroup, every method does nothing.
class StepCgroup {
 public:
  // Moves the command into a new cgroup: inside ibmedic-heal.service if the caller runs in that
  // unit, or with `on_node` at the top. Any other cgroup is someone else's to divide.
  static StepCgroup make(const ProcessMark& leader, bool on_node);
  static StepCgroup find(const ProcessMark& leader);

  std::vector<int> members() const;
  void kill_members() const;
  // Moves a process to the root cgroup. systemd would not start ibmedic-heal.service again while a
  // process is left in it.
  void release(int id) const;
  // Releases the members that are left.
  void remove() const;

 private:
  std::string hierarchy_;
  std::string path_;
};

}  // namespace ibmedic
