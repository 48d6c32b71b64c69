#include "collectors/readiness/memlock.h"

#include "collectors/workloads/open_nodes.h"
#include "collectors/workloads/process_files.h"

namespace ibmedic {
namespace {

constexpr const char* batch_daemons[] = {"slurmd", "pbs_mom", "sge_execd", "sbatchd"};
constexpr const char* container_daemons[] = {"containerd", "crio"};
constexpr unsigned ipc_lock_capability = 14;

// The kernel asks for the capability in the first user namespace, which maps every id to itself.
bool may_lock_any_amount(Host& host, const std::string& process) {
  const std::uint64_t capabilities =
      parse_hex(process_status_field(host, process, "CapEff:")).value_or(0);
  if ((capabilities >> ipc_lock_capability & 1) == 0) return false;
  const auto ids = read_process_file(host, process, "uid_map");
  return !ids || split_words(*ids) == split_words("0 0 4294967295");
}

// Daemons are children of the first process. A kernel that does not list those costs a whole walk.
Strings possible_daemons(Host& host) {
  Strings processes;
  if (const auto children = host.read("/proc/1/task/1/children", mebibyte)) {
    for (const std::string_view child : split_words(*children)) {
      if (all_digits(child)) processes.emplace_back(child);
    }
    return processes;
  }
  for (const ProcessId process : list_processes(host).or_empty())
    processes.push_back(std::to_string(process));
  return processes;
}

}  // namespace

Reading<MemlockLimits> parse_memlock_limits(std::string_view text) {
  if (trim(text).empty()) return {};
  constexpr std::string_view key = "Max locked memory";
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const auto words = split_words(line.substr(key.size()));
    if (words.size() != 3) break;
    std::optional<std::uint64_t> limits[2];
    for (std::size_t at = 0; at < 2; ++at) {
      if (words[at] == "unlimited") continue;
      const auto bytes = parse_decimal(words[at]);
      if (!bytes) return invalid(quote(words[at]) + " is not a limit");
      limits[at] = *bytes;
    }
    return MemlockLimits{limits[0], limits[1]};
  }
  return invalid("a process's limits lack that of locked memory");
}

std::string service_in_cgroup(std::string_view cgroups) {
  constexpr std::string_view slice = "/system.slice/";
  for (const std::string_view line : split(cgroups, '\n')) {
    const auto at = line.find(slice);
    if (at == std::string_view::npos) continue;
    const std::string_view unit = split(line.substr(at + slice.size()), '/')[0];
    // The instance of a template can be a user's name.
    if (unit.ends_with(".service") && !has_text(unit, "@")) return printable(unit);
  }
  return {};
}

Reading<HolderMemlock> read_holder_memlock(Host& host, const std::string& process) {
  const auto limits = read_process_file(host, process, "limits").then(parse_memlock_limits);
  if (!limits) return limits.error();
  if (!limits->soft || may_lock_any_amount(host, process)) return HolderMemlock();
  const std::string unit = service_in_cgroup(read_process_file(host, process, "cgroup").or_empty());
  // A process that has ended meanwhile may have had the capability.
  if (!host.status("/proc/" + process)) return {};
  return HolderMemlock{.bytes = limits->soft, .unit = unit};
}

DaemonSearch find_job_daemons(Host& host) {
  const Strings processes = possible_daemons(host);
  JobDaemons daemons;
  bool has_docker = false;
  bool has_kubelet = false;
  for (const std::string& process : processes) {
    const std::string name(trim(read_process_file(host, process, "comm").or_empty()));
    has_docker |= name == "dockerd";
    has_kubelet |= name == "kubelet";
    const bool starts_containers = contains(container_daemons, name);
    if (!starts_containers && !contains(batch_daemons, name)) continue;
    const auto limits = read_process_file(host, process, "limits").then(parse_memlock_limits);
    if (limits.failed()) daemons.lacking = printable(limits.error().message);
    if (!limits) continue;
    // Slurm gives a job the limit of the shell that submitted it, up to slurmd's hard limit.
    daemons.found.push_back(
        {name, service_in_cgroup(read_process_file(host, process, "cgroup").or_empty()),
         name == "slurmd" ? limits->hard : limits->soft, starts_containers});
  }
  // Under Docker alone, each container is given its limits when it is started.
  if (has_docker && !has_kubelet)
    std::erase_if(daemons.found, std::mem_fn(&JobDaemon::starts_containers));
  if (daemons.found.empty() && !host.read("/proc/1/comm"))
    daemons.lacking =
        "the node's processes cannot be seen; a pod needs hostPID, which the chart's `workloads: "
        "true` gives";
  return {daemons, processes.size()};
}

}  // namespace ibmedic
