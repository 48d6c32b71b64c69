#include "collectors/workloads/process_names.h"

#include "collectors/readiness/memlock.h"
#include "collectors/workloads/cgroup.h"
#include "collectors/workloads/process_files.h"

namespace ibmedic {
namespace {

// Each thread has a name of its own, and a program is known by that of its first.
std::string process_of_thread(Host& host, ProcessId thread) {
  const std::string id = std::to_string(thread);
  const std::string process = process_status_field(host, id, "Tgid:");
  return all_digits(process) ? process : id;
}

// The oldest slurmstepd among the ancestors counts, since a job can give its own processes any
// title.
std::string job_of_step_daemon(Host& host, std::string id) {
  constexpr int ancestor_limit = 64;
  std::string job;
  for (int step = 0; step < ancestor_limit && all_digits(id) && id != "0"; ++step) {
    if (read_process_file(host, id, "comm").is("slurmstepd\n")) {
      std::string titled = job_in_step_title(read_process_file(host, id, "cmdline").or_empty());
      if (!titled.empty()) job = std::move(titled);
    }
    id = process_status_field(host, id, "PPid:");
  }
  return job;
}

}  // namespace

const Reading<Workload>& ProcessNames::workload_of(Host& host, ProcessId thread) {
  const auto [entry, is_new] = known_.try_emplace(thread);
  if (is_new) entry->second = look_up(host, thread);
  return entry->second;
}

const Reading<HolderMemlock>& ProcessNames::memlock_of(Host& host, ProcessId thread) {
  const auto [entry, is_new] = memlocks_.try_emplace(thread);
  if (is_new) entry->second = read_holder_memlock(host, std::to_string(thread));
  return entry->second;
}

Reading<Workload> ProcessNames::look_up(Host& host, ProcessId thread) {
  const std::string process = process_of_thread(host, thread);
  if (host.read_link("/proc/self").is(process)) return {};
  const auto cgroups = read_process_file(host, std::to_string(thread), "cgroup");
  if (cgroups.failed()) return cgroups.error();
  const auto owner = parse_cgroup_owner(cgroups.or_empty());
  if (!owner) {
    const auto name = read_process_file(host, process, "comm");
    if (!name) return name.error();
    return Workload{WorkloadKind::process,
                    trim(*name).empty() ? "unnamed" : printable_name(trim(*name))};
  }
  // An id that cannot be turned into a name still lets an administrator find the job or the pod.
  std::string name;
  if (owner->kind == CgroupOwner::Kind::pod_uid) {
    if (!pod_folders_) pod_folders_ = host.list("/var/log/pods").or_empty();
    name = pod_name_in(*pod_folders_, owner->id);
    return Workload{WorkloadKind::pod, printable_name(name.empty() ? owner->id : name)};
  }
  if (owner->kind == CgroupOwner::Kind::slurm_sluid) name = job_of_step_daemon(host, process);
  return Workload{WorkloadKind::slurm, name.empty() ? owner->id : name};
}

bool numbers_processes_as_we_do(Host& host) {
  return split_words(process_status_field(host, "self", "NSpid:")).size() == 1;
}

}  // namespace ibmedic
