#include "model/workload.h"

#include "model/snapshot.h"

namespace ibmedic {

std::string_view name_of(WorkloadKind kind) {
  switch (kind) {
    case WorkloadKind::slurm: return "slurm";
    case WorkloadKind::pod: return "pod";
    case WorkloadKind::process: return "process";
  }
  return {};
}

const Holders& holders_of(const Snapshot& snapshot, std::string_view device) {
  static const Holders none;
  const auto& by_device = snapshot.workloads.or_empty().by_device;
  const auto found = by_device.find(std::string(device));
  return found == by_device.end() ? none : found->second;
}

Strings workloads_on(const Snapshot& snapshot, std::string_view device) {
  Strings names;
  for (const Workload& workload : holders_of(snapshot, device).named)
    names.push_back(workload.name);
  return names;
}

std::string why_holders_are_unseen(const Snapshot& snapshot) {
  if (snapshot.workloads) return snapshot.workloads->lacking;
  if (snapshot.workloads.failed()) return printable(snapshot.workloads.error().message, 1024);
  return snapshot.is_windows ? "they are not looked for on Windows"
                             : "the workloads collector did not run";
}

std::string holders_text(const Snapshot& snapshot, std::string_view device) {
  constexpr std::size_t shown = 3;
  const Holders& holders = holders_of(snapshot, device);
  if (holders.named.empty())
    return snapshot.workloads.absent() || why_holders_are_unseen(snapshot).empty() ? "" : "unknown";
  Strings names = workloads_on(snapshot, device);
  names.resize(std::min(names.size(), shown));
  const std::size_t more = holders.count() - names.size();
  return (holders.is_shared() ? "shared: " : "") + join(names, ", ") +
         (more > 0 ? " and " + std::to_string(more) + " more" : "");
}

}  // namespace ibmedic
