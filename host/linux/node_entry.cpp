#include "host/linux/node_entry.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "host/own_files.h"

namespace ibmedic {

Outcome NodeEntry::open() {
  for (const std::string kind : {"cgroup", "ipc", "uts", "net", "mnt"}) {
    Descriptor space = open_for_reading("/proc/1/ns/" + kind);
    if (!space && errno != ENOENT) return system_error("cannot enter the node's namespaces");
    if (space) namespaces_.push_back(std::move(space));
  }
  const std::string mounts = read_own_file("/proc/1/mounts", 16 * mebibyte).or_empty();
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() > 2 && fields[2].starts_with("cgroup") &&
        fields[1].starts_with("/sys/fs/cgroup"))
      root_cgroups_.push_back(std::string(fields[1]) + "/cgroup.procs");
  }
  return done;
}

bool NodeEntry::enter() const {
  for (const Descriptor& space : namespaces_) {
    if (::setns(space.get(), 0) < 0) return false;
  }
  // In the pod's cgroup, an install could be killed by the pod's end or by its memory limit. So it
  // must not start unless it can move to the root cgroups.
  return std::all_of(root_cgroups_.begin(), root_cgroups_.end(), [](const std::string& path) {
    const Descriptor members(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return members && ::write(members.get(), "0", 1) == 1;
  });
}

}  // namespace ibmedic
