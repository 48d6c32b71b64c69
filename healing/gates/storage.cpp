#include "healing/gates/storage.h"

#include <fmt/core.h>

#include "healing/gates/network_disks.h"
#include "healing/gates/proof.h"
#include "healing/gates/sysfs.h"

namespace ibmedic::idle_gate {
namespace {

// Each of these three names what it finds, or returns an empty text.

Result<std::string> lustre_module(const GateView& view) {
  const auto folder = view.host.status("/sys/module/ko2iblnd");
  if (folder.failed()) return folder.error();
  // The folder is the proof. The list of modules only adds to it, so that a driver which cannot be
  // read can still be repaired.
  const auto& driver = view.snapshot.driver;
  const bool is_listed = driver && driver->modules && contains(*driver->modules, "ko2iblnd");
  return std::string(folder || is_listed ? "Lustre's ko2iblnd is loaded" : "");
}

// These modules are loaded on many nodes that never use them, so they count only when they have
// users besides other modules.
Result<std::string> storage_module_in_use(Host& host, bool pods_mount_nfs) {
  for (const std::string module :
       {"rpcrdma", "nvme_rdma", "nvmet_rdma", "ib_iser", "ib_isert", "ib_srpt"}) {
    if (module == "rpcrdma" && pods_mount_nfs) continue;
    const std::string path = "/sys/module/" + module;
    const auto users = host.read(path + "/refcnt").then(parse_decimal);
    if (users.absent()) continue;
    if (!users) return users.error().within(module);
    const auto holders = empty_if_absent(host.list(path + "/holders"));
    if (!holders) return holders.error();
    if (*users > holders->size()) return module + " is in use";
  }
  return std::string();
}

Result<std::string> disks_over_rdma(Host& host) {
  const auto controllers = entries_where(host, "/sys/class/nvme", "transport",
                                         [](std::string_view value) { return value == "rdma"; });
  if (!controllers) return controllers.error();
  if (!controllers->empty()) return "NVMe runs over RDMA: " + join(*controllers, ", ");
  const auto adapters = entries_where(
      host, "/sys/class/scsi_host", "proc_name",
      [](std::string_view value) { return value == "iscsi_iser" || value == "ib_srp"; });
  if (!adapters) return adapters.error();
  return adapters->empty() ? "" : "SCSI runs over iSER or SRP: " + join(*adapters, ", ");
}

// For each device that is mounted, whether only pods have it.
std::map<std::string_view, bool> devices_of_pods(const std::vector<Mount>& mounts) {
  std::map<std::string_view, bool> devices;
  for (const Mount& mount : mounts) {
    if (mount.source.starts_with("/dev/"))
      devices.try_emplace(mount.source, true).first->second &= mount.is_of_pod();
  }
  return devices;
}

std::string over_card_message(const std::string& what, bool is_sure, const std::string& interface) {
  return fmt::format(
      "{} {} reached over a card, through {}; healing.allow can accept network_mount", what,
      is_sure ? "is" : "may be", interface);
}

}  // namespace

// In both gates a cause that a drain would leave in place outranks one that it would end.

Result<GateAnswer> storage(GateLook& look) {
  const auto& mounts = look.mounts();
  if (!mounts) return mounts.error();
  std::string of_pod;
  bool pods_mount_nfs = false;
  for (const Mount& mount : *mounts) {
    if (!mount.uses_rdma()) continue;
    std::string cause = fmt::format("{} is mounted over RDMA ({})", mount.place, mount.type);
    if (!mount.is_of_pod()) return GateAnswer::closed(std::move(cause));
    if (of_pod.empty()) of_pod = std::move(cause);
    pods_mount_nfs |= mount.type.starts_with("nfs");
  }
  Host& host = look.view.host;
  if (const Outcome seen = check_sysfs(host); !seen) return seen.error();
  auto cause = lustre_module(look.view);
  if (cause.is("")) cause = storage_module_in_use(host, pods_mount_nfs);
  if (cause.is("")) cause = disks_over_rdma(host);
  if (!cause) return cause.error();
  if (!cause->empty()) return GateAnswer::closed(*cause);
  if (!of_pod.empty()) return GateAnswer::closed_by_job(of_pod);
  return GateAnswer::open(
      fmt::format("no disk and no mount uses RDMA, of {}", count_of(mounts->size(), "mount")));
}

Result<GateAnswer> network_mount(GateLook& look) {
  if (look.view.settings.allows(Risk::network_mount)) return accepted_risk();
  const auto& mounts = look.mounts();
  if (!mounts) return mounts.error();
  const auto disks = read_network_disks(look.view.host);
  if (!disks) return disks.error();

  std::string of_pod;
  std::size_t remote = 0;
  for (const Mount& mount : *mounts) {
    if (!mount.is_remote() || mount.uses_rdma()) continue;
    ++remote;
    const auto servers = mount.servers();
    const auto interface = look.routes().route_to(servers);
    if (!interface) return interface.error();
    if (interface->empty()) continue;
    std::string cause =
        over_card_message("the server of " + mount.place, !servers.empty(), *interface);
    if (!mount.is_of_pod()) return GateAnswer::closed(std::move(cause));
    if (of_pod.empty()) of_pod = std::move(cause);
  }

  auto pods_devices = devices_of_pods(*mounts);
  for (const NetworkDisk& disk : *disks) {
    const bool is_bound = !disk.interface.empty();
    const auto interface =
        is_bound ? look.routes().through(disk.interface) : look.routes().route_to(disk.addresses);
    if (!interface) return interface.error();
    if (interface->empty()) continue;
    std::string cause =
        over_card_message(disk.description, is_bound || !disk.addresses.empty(), *interface);
    if (!pods_devices[disk.device]) return GateAnswer::closed(std::move(cause));
    if (of_pod.empty()) of_pod = std::move(cause);
  }
  if (!of_pod.empty()) return GateAnswer::closed_by_job(of_pod);
  return GateAnswer::open(fmt::format("no card carries any of {} and {}",
                                      count_of(remote, "network mount"),
                                      count_of(disks->size(), "network disk")));
}

}  // namespace ibmedic::idle_gate
