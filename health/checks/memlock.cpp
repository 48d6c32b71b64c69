// Whether jobs may lock the memory that they register with a card.
#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"

namespace ibmedic {
namespace {

constexpr std::size_t named_holder_limit = 4;

std::string memlock_text(std::uint64_t bytes) {
  return bytes < 1 << 20 ? fmt::format("{} KiB", bytes >> 10) : fmt::format("{} MiB", bytes >> 20);
}

std::string advice_for_unit(const std::string& unit) {
  return fmt::format("Set LimitMEMLOCK=infinity with `systemctl edit {}`, and restart it.",
                     shell_word(unit));
}

struct MemlockJudge {
  const Node& node;
  Verdict& verdict;
  const std::vector<JobDaemon>& daemons;
  std::vector<const HolderMemlock*> holders;

  bool is_low(const std::optional<std::uint64_t>& bytes) const {
    return bytes && *bytes >> 20 < static_cast<std::uint64_t>(node.limits.memlock_mebibytes);
  }

  std::string expected() const {
    return fmt::format("unlimited, or at least {} MiB (checks.memlock_low.mebibytes)",
                       node.limits.memlock_mebibytes);
  }

  static std::string unit_of(const JobDaemon& daemon) {
    return daemon.unit.empty() ? daemon.name + ".service" : daemon.unit;
  }

  bool has_holder(WorkloadKind kind, bool low) const {
    return std::any_of(holders.begin(), holders.end(), [&](const HolderMemlock* holder) {
      return holder->workload.kind == kind && is_low(holder->bytes) == low;
    });
  }

  // Returns whether it has reported the daemon.
  bool judge_daemon(const JobDaemon& daemon) {
    if (!is_low(daemon.memlock)) return false;
    // A job with a sound limit shows that something raises it on the way. A pod with a low one is
    // the better evidence, and has its own finding.
    const bool is_slurm = daemon.name == "slurmd";
    const WorkloadKind kind = is_slurm ? WorkloadKind::slurm : WorkloadKind::pod;
    if ((is_slurm || daemon.starts_containers) && has_holder(kind, false)) return false;
    if (daemon.starts_containers && has_holder(kind, true)) return false;
    const std::string limit = memlock_text(*daemon.memlock);
    verdict.report(
        {.subject = daemon.name,
         .observed = limit,
         .expected = expected(),
         .message =
             fmt::format("{} may lock only {} of memory, so {} cannot register more.", daemon.name,
                         limit, daemon.starts_containers ? "a pod without IPC_LOCK" : "its jobs"),
         .advice =
             advice_for_unit(unit_of(daemon)) +
             (is_slurm ? " Also set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf." : ""),
         .at_most = daemon.starts_containers ? Severity::info : Severity::critical});
    return true;
  }

  std::string advice_for_holder(const HolderMemlock& holder) const {
    if (holder.workload.kind == WorkloadKind::slurm) {
      return "A job takes the limit of the shell that submitted it. Set "
             "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, and keep LimitMEMLOCK=infinity "
             "in slurmd.service.";
    }
    if (holder.workload.kind == WorkloadKind::pod) {
      const auto runtime =
          std::find_if(daemons.begin(), daemons.end(), std::mem_fn(&JobDaemon::starts_containers));
      return advice_for_unit(runtime == daemons.end() ? "containerd.service" : unit_of(*runtime)) +
             " Or give the pod the capability IPC_LOCK.";
    }
    if (!holder.unit.empty()) return advice_for_unit(holder.unit);
    return "Put `* - memlock unlimited` in /etc/security/limits.conf, and log in again. Start a "
           "container with `--ulimit memlock=-1`.";
  }

  // One setting is behind all holders of a kind, so they share a finding.
  void judge_holders(WorkloadKind kind) {
    const HolderMemlock* lowest = nullptr;
    Strings names;
    for (const HolderMemlock* holder : holders) {
      if (holder->workload.kind != kind || !is_low(holder->bytes)) continue;
      if (lowest == nullptr || *holder->bytes < *lowest->bytes) lowest = holder;
      if (!contains(names, holder->workload.name)) names.push_back(holder->workload.name);
    }
    if (lowest == nullptr) return;
    if (names.size() > named_holder_limit) {
      names.resize(named_holder_limit);
      names.emplace_back("more");
    }
    const std::string limit = memlock_text(*lowest->bytes);
    verdict.report(
        {.subject = std::string(name_of(kind)),
         .observed = fmt::format("{} for {}", limit, join(names, ", ")),
         .expected = expected(),
         .message = fmt::format(
             "The {} {} holds {} and may lock only {} of memory, so it cannot register more.",
             kind == WorkloadKind::slurm ? "job" : name_of(kind), lowest->workload.name,
             lowest->device, limit),
         .advice = advice_for_holder(*lowest)});
  }
};

}  // namespace

void judge_memlock_low(const Node& node, Verdict& verdict) {
  if (node.ports.empty()) return;
  verdict.applies();
  const auto& readiness = node.snapshot.readiness;
  const Workloads& workloads = node.snapshot.workloads.or_empty();
  MemlockJudge judge{node, verdict, readiness.or_empty().daemons.found};
  for (const HolderMemlock& holder : workloads.memlocks) {
    const auto is_held = [&](const Device* device) { return device->name == holder.device; };
    if (std::any_of(node.devices.begin(), node.devices.end(), is_held))
      judge.holders.push_back(&holder);
  }

  Strings reported;
  for (const JobDaemon& daemon : judge.daemons) {
    if (!contains(reported, daemon.name) && judge.judge_daemon(daemon))
      reported.push_back(daemon.name);
  }
  if (!contains(reported, "slurmd")) judge.judge_holders(WorkloadKind::slurm);
  judge.judge_holders(WorkloadKind::pod);
  judge.judge_holders(WorkloadKind::process);

  if (const std::string why = why_holders_are_unseen(node.snapshot); !why.empty())
    verdict.unknown("not all holders of the cards can be seen: " + why);
  if (!workloads.by_device.empty() && workloads.memlocks.empty())
    verdict.unknown("the limits of the cards' holders were not read");
  if (!workloads.memlock_problem.empty()) verdict.unknown(workloads.memlock_problem);
  if (!readiness) return verdict.unknown(why_missing(readiness.error(), "what jobs need"));
  if (!readiness->daemons.lacking.empty()) verdict.unknown(readiness->daemons.lacking);
  if (readiness->is_container && judge.daemons.empty())
    verdict.unknown("the daemon that starts jobs cannot be seen from this container");
}

}  // namespace ibmedic
