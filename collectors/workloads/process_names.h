#pragma once

#include <map>
#include <optional>

#include "collectors/workloads/open_nodes.h"
#include "model/reading.h"
#include "model/workload.h"

namespace ibmedic {

// Says which job, pod or program a process belongs to, and remembers it. None of what it reads
// needs privilege.
class ProcessNames {
 public:
  // Takes the id of a process or of one of its threads. The result is absent if that has ended, and
  // for this process itself, which opens each device briefly to ask for its limits.
  const Reading<Workload>& workload_of(Host& host, ProcessId thread);
  // The result is absent if the process has ended, and names no device or workload.
  const Reading<HolderMemlock>& memlock_of(Host& host, ProcessId thread);

 private:
  Reading<Workload> look_up(Host& host, ProcessId thread);

  std::map<ProcessId, Reading<Workload>> known_;
  std::map<ProcessId, Reading<HolderMemlock>> memlocks_;
  std::optional<Strings> pod_folders_;
};

// Whether /proc numbers processes as netlink does, which uses the caller's PID namespace.
bool numbers_processes_as_we_do(Host& host);

}  // namespace ibmedic
