#include "collectors/workloads/cgroup.h"

namespace ibmedic {
namespace {

using CgroupPath = std::vector<std::string_view>;

bool consists_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

bool is_slurm_job_id(std::string_view text) { return all_digits(text) && text.size() <= 10; }

bool is_sluid(std::string_view text) {
  return text.size() == 14 && text.starts_with('s') &&
         consists_of(text.substr(1), "0123456789ABCDEFGHJKMNPQRSTVWXYZ");
}

// The first match counts, since a job may make cgroups of any name below its own. Seen from another
// cgroup namespace the path can lack its start, and then only the step shows that it is Slurm's.
std::optional<CgroupOwner> slurm_owner_in(const CgroupPath& path) {
  bool is_under_slurm = false;
  for (std::size_t index = 0; index < path.size(); ++index) {
    const std::string_view name = path[index];
    // Users name their own cgroups, and must not be able to pass for a job.
    if (name.starts_with("user@")) break;
    const bool has_step = index + 1 < path.size() && path[index + 1].starts_with("step_");
    if (is_under_slurm || has_step) {
      if (name.starts_with("job_") && is_slurm_job_id(name.substr(4)))
        return CgroupOwner{CgroupOwner::Kind::slurm_job, std::string(name.substr(4))};
      if (is_sluid(name)) return CgroupOwner{CgroupOwner::Kind::slurm_sluid, std::string(name)};
    }
    is_under_slurm |= name.starts_with("slurm") || name.ends_with("slurmstepd.scope");
  }
  return std::nullopt;
}

// The cgroupfs driver writes "pod<uid>". The systemd driver writes
// "kubepods-burstable-pod<uid>.slice", with an underscore for each dash of the uid.
std::optional<CgroupOwner> pod_owner_in(const CgroupPath& path) {
  constexpr std::size_t shortest_uid = 32;
  constexpr std::size_t longest_uid = 36;
  bool is_under_kubelet = false;
  for (const std::string_view name : path) {
    if (name.starts_with("user@")) break;
    is_under_kubelet |= has_text(name, "kubepods");
    const std::size_t dash =
        has_text(name, "kubepods") ? name.find("-pod") : std::string_view::npos;
    const std::string_view rest = dash == std::string_view::npos ? name : name.substr(dash + 1);
    if (!rest.starts_with("pod")) continue;
    std::string uid(rest.substr(3, rest.find(".slice") - 3));
    std::replace(uid.begin(), uid.end(), '_', '-');
    const bool is_uid = is_under_kubelet
                            ? consists_of(uid, "0123456789abcdefghijklmnopqrstuvwxyz-")
                            : consists_of(uid, "0123456789abcdef-") && uid.size() >= shortest_uid;
    if (is_uid && uid.size() <= longest_uid) return CgroupOwner{CgroupOwner::Kind::pod_uid, uid};
  }
  return std::nullopt;
}

}  // namespace

std::optional<CgroupOwner> parse_cgroup_owner(std::string_view text) {
  std::optional<CgroupOwner> pod;
  for (const std::string_view line : split(text, '\n')) {
    const CgroupPath path = split(trim(line), '/');
    if (auto job = slurm_owner_in(path)) return job;
    if (!pod) pod = pod_owner_in(path);
  }
  return pod;
}

std::string job_in_step_title(std::string_view title) {
  constexpr std::string_view start = "slurmstepd: [";
  if (!title.starts_with(start)) return {};
  title.remove_prefix(start.size());
  const std::string_view job = title.substr(0, title.find_first_of(".]"));
  return std::string(is_slurm_job_id(job) ? job : "");
}

// Neither a namespace nor a pod's name can hold an underscore.
std::string pod_name_in(const Strings& log_folders, std::string_view uid) {
  for (const std::string& folder : log_folders) {
    const auto parts = split(folder, '_');
    if (parts.size() == 3 && parts[2] == uid)
      return std::string(parts[0]) + "/" + std::string(parts[1]);
  }
  return {};
}

}  // namespace ibmedic
