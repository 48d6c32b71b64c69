#include "collectors/workloads/cgroup.h"
#include "collectors/workloads/open_nodes.h"
#include "collectors/workloads/process_names.h"
#include "support/memory_host.h"
#include "support/test.h"

namespace ibmedic {
namespace {

std::string owner_id_in(std::string_view cgroups) {
  return parse_cgroup_owner(cgroups).value_or(CgroupOwner()).id;
}

TEST_CASE("A Slurm job is found in the cgroups of either version") {
  for (const char* text : {
           "0::/system.slice/slurmstepd.scope/job_4711/step_0/user/task_3\n",
           "0::/system.slice/n17_slurmstepd.scope/job_4711/step_batch/slurm\n",
           "0::/system.slice/slurmstepd.scope/job_4711/step_extern/user/task_0/job_9/step_0\n",
           "0::/../slurmstepd.scope/job_4711/step_0/user/task_0\n",
           "0::/../../job_4711/step_0/user/task_0\n",
           "7:pids:/system.slice/slurmd.service\n4:freezer:/slurm/uid_1000/job_4711/step_0\n0::/\n",
           "3:memory:/slurm_n17/uid_1000/job_4711\r\n",
           "0::/kubepods/pod0a1b2c3d-0000-4000-8000-0123456789ab/x/slurmstepd.scope/job_4711\n",
       }) {
    CAPTURE(text);
    CHECK(parse_cgroup_owner(text) == CgroupOwner{CgroupOwner::Kind::slurm_job, "4711"});
  }
  CHECK(parse_cgroup_owner("0::/system.slice/slurmstepd.scope/s8FXJCCS3F9Z00/step_0/user") ==
        CgroupOwner{CgroupOwner::Kind::slurm_sluid, "s8FXJCCS3F9Z00"});
}

TEST_CASE("A pod is found under either driver of the kubelet") {
  const std::string uid = "0a1b2c3d-0000-4000-8000-0123456789ab";
  const std::string slice = "pod0a1b2c3d_0000_4000_8000_0123456789ab.slice";
  for (const std::string& text : {
           "0::/kubepods.slice/kubepods-" + slice + "/crio-12ab.scope",
           "0::/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-" + slice + "/x.scope",
           "0::/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable-" + slice,
           "0::/system.slice/containerd.service/kubepods-" + slice + ":cri-containerd:12ab",
           "0::/../../kubepods-burstable-" + slice + "/cri-containerd-12ab.scope",
           "9:memory:/kubepods/burstable/pod" + uid + "/12ab",
           "0::/../../pod" + uid + "/12ab",
       }) {
    CAPTURE(text);
    CHECK(parse_cgroup_owner(text) == CgroupOwner{CgroupOwner::Kind::pod_uid, uid});
  }
  CHECK(pod_name_in({"ml_train-0_" + uid + "0", "ml_train-1_" + uid}, uid) == "ml/train-1");
}

TEST_CASE("Other cgroups belong to no job and no pod") {
  for (const char* text : {
           "",
           "0::/\n",
           "0::/system.slice/slurmd.service\n",
           "0::/system.slice/slurmstepd.scope/system\n",
           "0::/system.slice/slurmstepd.scope/job_\n",
           "0::/system.slice/slurmstepd.scope/job_12x/step_0\n",
           "0::/system.slice/job_12\n",
           "0::/user.slice/user-1000.slice/user@1000.service/slurmstepd.scope/job_1/step_0\n",
           "0::/machine.slice/podman/libpod-12ab.scope\n",
           "0::/kubepods.slice/kubepods-burstable.slice\n",
       }) {
    CAPTURE(text);
    CHECK(owner_id_in(text).empty());
  }
}

TEST_CASE("Only the job's number is taken from a step's title") {
  CHECK(job_in_step_title("slurmstepd: [4711.batch]") == "4711");
  CHECK(job_in_step_title("slurmstepd: [4711.0 stepmgr]") == "4711");
  CHECK(job_in_step_title("slurmstepd: [alice.0]").empty());
  CHECK(job_in_step_title("/usr/sbin/slurmstepd infinity").empty());
}

TEST_CASE("A holder that ends while its files are read is gone, and no failed read") {
  struct EndingProcess : MemoryHost {
    bool ends = false;

    Result<std::string> extract(const std::string& path, const Extractor& extractor) override {
      auto text = MemoryHost::extract(path, extractor);
      if (ends && text.failed()) remove("/proc/4242");
      return text;
    }
  } host;
  host.write("/proc/4242/comm", std::string("ib_write_bw\n"));
  host.write("/proc/4242/cgroup", failure("No such process"));
  CHECK(ProcessNames().workload_of(host, 4242).failed());
  host.ends = true;
  CHECK(ProcessNames().workload_of(host, 4242).absent());
}

TEST_CASE("Only a verbs node that still exists counts as open") {
  CHECK(verbs_node_in("/dev/infiniband/uverbs12") == "uverbs12");
  for (const char* target : {"/dev/infiniband/uverbs1 (deleted)", "/dev/infiniband/umad0",
                             "/dev/infiniband/uverbs", "/home/uverbs0", "uverbs0", ""})
    CHECK(verbs_node_in(target).empty());
}

}  // namespace
}  // namespace ibmedic
