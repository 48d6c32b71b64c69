#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace ibmedic {

struct Snapshot;

// A plain process is one that belongs to no job and to no pod.
enum class WorkloadKind { slurm, pod, process };
std::string_view name_of(WorkloadKind kind);

struct Workload {
  WorkloadKind kind = WorkloadKind::process;
  std::string name;  // "4711", "ml/train-0" or "ib_write_bw"; safe in a label

  bool operator==(const Workload&) const = default;
};

// Those who have one device open.
struct Holders {
  static constexpr std::size_t limit = 32;

  std::vector<Workload> named;  // each once: jobs, then pods, then processes
  std::size_t over_limit = 0;

  std::size_t count() const { return named.size() + over_limit; }
  bool is_shared() const { return count() > 1; }
};

// The lowest limit of locked memory among the processes of one workload that hold a device.
struct HolderMemlock {
  std::string device;
  Workload workload;
  std::optional<std::uint64_t> bytes;  // unset for unlimited, and with CAP_IPC_LOCK
  std::string unit;                    // the process's service of systemd, if it has a limit
};

struct Workloads {
  std::map<std::string, Holders> by_device;
  std::vector<HolderMemlock> memlocks;
  std::string memlock_problem;  // why a limit is missing from those
  // If there may be more holders than these, what it would take to see them.
  std::string lacking;
};

const Holders& holders_of(const Snapshot& snapshot, std::string_view device);

// The jobs, pods and processes that hold the device, such as "4711" or "ml/train-0". An empty list
// means that there are none only if `why_holders_are_unseen` is empty too.
Strings workloads_on(const Snapshot& snapshot, std::string_view device);

// Says why a holder could be missing from those lists. It is empty if they are complete.
std::string why_holders_are_unseen(const Snapshot& snapshot);

// For a column of a table: "4711", "shared: 4711, ml/train-0", "unknown", or nothing.
std::string holders_text(const Snapshot& snapshot, std::string_view device);

}  // namespace ibmedic
