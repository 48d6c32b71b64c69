#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/host.h"
#include "model/readiness.h"
#include "model/workload.h"

// The limits of locked memory of processes. None of what this reads needs privilege, and all of it
// must be read off the record.
namespace ibmedic {

// In bytes. Each is unset for unlimited.
struct MemlockLimits {
  std::optional<std::uint64_t> soft;
  std::optional<std::uint64_t> hard;
};
// Takes /proc/PID/limits. The result is absent for the empty file of a process that is ending.
Reading<MemlockLimits> parse_memlock_limits(std::string_view text);

// Takes /proc/PID/cgroup, and gives the system's service that the process is in, if any.
std::string service_in_cgroup(std::string_view cgroups);

// The limit that binds the process when it registers memory. It is absent if the process has ended.
Reading<HolderMemlock> read_holder_memlock(Host& host, const std::string& process);

struct DaemonSearch {
  JobDaemons daemons;
  std::size_t processes = 0;  // how many were looked at
};
DaemonSearch find_job_daemons(Host& host);

}  // namespace ibmedic
