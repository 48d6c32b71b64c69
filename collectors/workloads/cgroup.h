#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

// What Slurm and the kubelet write into the names of cgroups, folders and processes.
namespace ibmedic {

struct CgroupOwner {
  // Since 26.05 Slurm names a job's cgroup by its SLUID, which does not hold the job's id.
  enum class Kind { slurm_job, slurm_sluid, pod_uid };

  Kind kind = Kind::slurm_job;
  std::string id;  // only letters, digits and dashes

  bool operator==(const CgroupOwner&) const = default;
};

// Takes the text of /proc/PID/cgroup, of either version. A Slurm job inside a pod is the job.
std::optional<CgroupOwner> parse_cgroup_owner(std::string_view text);

// Returns the job of a title such as "slurmstepd: [4711.0]", or nothing.
std::string job_in_step_title(std::string_view title);

// Returns "namespace/name" from the folders of /var/log/pods, or nothing.
std::string pod_name_in(const Strings& log_folders, std::string_view uid);

}  // namespace ibmedic
