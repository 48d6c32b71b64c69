#include "healing/gates/idle.h"

#include <fmt/core.h>

#include "healing/gates/routes.h"
#include "healing/remedies/shipped.h"
#include "host/rdma/netlink.h"

namespace ibmedic::idle_gate {
namespace {

// The entries of a directory whose attribute passes the test.
Result<Strings> entries_where(Host& host, const std::string& directory, const char* attribute,
                              bool (*test)(std::string_view value)) {
  const auto entries = host.list(directory);
  if (entries.failed()) return entries.error();
  Strings found;
  for (const std::string& entry : entries.or_empty()) {
    const auto value = host.read(join({directory, entry, attribute}, "/"));
    if (value.failed()) return value.error();
    if (value && test(trim(*value))) found.push_back(entry);
  }
  return found;
}

bool is_not_zero(std::string_view value) { return value != "0"; }

// From inside a PID namespace the node's processes cannot be seen, but the kernel still counts
// their verbs contexts.
Result<GateAnswer> hidden_users(Host& host) {
  const auto devices = host.is_live() ? read_rdma_resources() : Error{};
  for (const auto& [device, totals] : devices.or_empty()) {
    if (totals.contains("ctx") && totals.at("ctx") > 0)
      return GateAnswer::closed_by_job(device +
                                       " is in use by a process that cannot be seen from here");
  }
  return GateAnswer::open("no job has an RDMA device open");
}

Result<GateAnswer> block_storage(Host& host) {
  const auto controllers = entries_where(host, "/sys/class/nvme", "transport",
                                         [](std::string_view value) { return value == "rdma"; });
  if (!controllers) return controllers.error();
  if (!controllers->empty())
    return GateAnswer::closed("NVMe runs over RDMA: " + join(*controllers, ", "));
  const auto adapters = entries_where(
      host, "/sys/class/scsi_host", "proc_name",
      [](std::string_view value) { return value == "iscsi_iser" || value == "ib_srp"; });
  if (!adapters) return adapters.error();
  return adapters->empty()
             ? GateAnswer::open("no storage runs over RDMA")
             : GateAnswer::closed("SCSI runs over iSER or SRP: " + join(*adapters, ", "));
}

// The system service that a process runs in, or a placeholder for the operator to fill in.
std::string unit_of(Host& host, const NodeProcess& process) {
  constexpr std::string_view unit_letters = "abcdefghijklmnopqrstuvwxyz0123456789-_.@";
  const auto groups = host.read("/proc/" + process.id + "/cgroup");
  for (const std::string_view line : split(groups.or_empty(), '\n')) {
    const std::string_view unit = base_name(line);
    if (has_text(line, ":/system.slice/") && unit.ends_with(".service") &&
        to_lower(unit).find_first_not_of(unit_letters) == std::string::npos)
      return std::string(unit);
  }
  return "ITS.service";
}

}  // namespace

Result<GateAnswer> busy(NodeLook& look) {
  const GateView& view = look.view;
  if (!look.processes()) return look.processes().error();
  const std::string users = names_of(*look.processes(), [&](const NodeProcess& process) {
    return !process.rdma_nodes.empty() && !process.is_stack_daemon() &&
           !process.is_among(view.settings.ignore_processes);
  });
  if (!users.empty()) return GateAnswer::closed_by_job("RDMA is in use by " + users);
  const auto uses_verbs = [](const NodeProcess& process) { return process.holds("uverbs"); };
  return names_of(*look.processes(), uses_verbs).empty()
             ? hidden_users(view.host)
             : GateAnswer::open("no job has an RDMA device open");
}

// A process of ignore_processes is no job, but the device that it has open keeps a module from
// being unloaded all the same.
Result<GateAnswer> ignored_process(NodeLook& look) {
  const GateView& view = look.view;
  if (!reloads_stack(view.plan.remedy))
    return GateAnswer::open("the remedy is no shipped one that reloads");
  if (!look.processes()) return look.processes().error();
  const auto holds_stack = [&](const NodeProcess& process) {
    return !process.rdma_nodes.empty() && !process.is_stack_daemon() &&
           process.is_among(view.settings.ignore_processes);
  };
  Strings units;
  for (const NodeProcess& process : *look.processes()) {
    if (!holds_stack(process)) continue;
    if (std::string unit = unit_of(view.host, process); !contains(units, unit))
      units.push_back(std::move(unit));
  }
  if (units.empty()) return GateAnswer::open("no ignored process has an RDMA device open");
  return GateAnswer::closed(fmt::format(
      "the stack cannot be unloaded while {0} has it open; the remedy needs a before-step such as "
      "`before: [/usr/bin/systemctl, stop, {1}]`, and `after: [/usr/bin/systemctl, start, {1}]`",
      names_of(*look.processes(), holds_stack), join(units, ", ")));
}

Result<GateAnswer> storage(NodeLook& look) {
  const GateView& view = look.view;
  const auto& mounts = look.mounts();
  if (!mounts) return mounts.error();
  for (const Mount& mount : *mounts) {
    if (mount.uses_rdma())
      return GateAnswer::closed(
          fmt::format("{} is mounted over RDMA ({})", mount.place, mount.type));
  }
  const auto lustre = view.host.status("/sys/module/ko2iblnd");
  if (lustre.failed()) return lustre.error();
  if (lustre || contains(view.snapshot.driver.or_empty().modules.or_empty(), "ko2iblnd"))
    return GateAnswer::closed("Lustre's ko2iblnd is loaded");
  // These modules are loaded on many nodes that never use them, so they count only when they have
  // users besides other modules.
  for (const std::string module :
       {"rpcrdma", "nvme_rdma", "nvmet_rdma", "ib_iser", "ib_isert", "ib_srpt"}) {
    const auto users = view.host.read("/sys/module/" + module + "/refcnt");
    if (users.failed()) return users.error();
    const auto holders = view.host.list("/sys/module/" + module + "/holders");
    if (users && parse_decimal(*users).value_or(1) > holders.or_empty().size())
      return GateAnswer::closed(module + " is in use");
  }
  return block_storage(view.host);
}

Result<GateAnswer> virtual_functions(NodeLook& look) {
  const GateView& view = look.view;
  auto hosts =
      entries_where(view.host, "/sys/class/infiniband", "device/sriov_numvfs", is_not_zero);
  if (!hosts) return hosts.error();
  if (!hosts->empty())
    return GateAnswer::closed("virtual functions are active on " + join(*hosts, ", "));
  if (view.snapshot.pci.failed()) return view.snapshot.pci.error();
  if (const auto& unknown = view.snapshot.unidentified_pci; !unknown.empty())
    return unknown.begin()->second;
  for (const PciFunction& function : view.snapshot.pci.or_empty()) {
    if (function.has_parent_function)
      return GateAnswer::closed("the virtual function " + function.address + " is active");
  }
  return GateAnswer::open("no card has a virtual function");
}

Result<GateAnswer> subnet_manager(NodeLook& look) {
  return look.processes().then([](const NodeProcesses& processes) {
    const std::string managers = names_of(processes, [](const NodeProcess& process) {
      return process.holds("issm") || process.name == "opensm";
    });
    return Result(managers.empty() ? GateAnswer::open("no subnet manager runs here")
                                   : GateAnswer::closed("a subnet manager runs here: " + managers));
  });
}

Result<GateAnswer> default_route(NodeLook& look) {
  const GateView& view = look.view;
  if (view.settings.allows(Risk::default_route))
    return GateAnswer::open("healing.allow accepts it");
  return look.routes().default_route().then(default_route_through);
}

Result<GateAnswer> default_route_through(const std::string& interface) {
  if (interface.empty()) return GateAnswer::open("no default route goes over a card");
  return GateAnswer::closed(fmt::format(
      "the default route goes over a card, through {}; healing.allow can accept default_route",
      interface));
}

Result<GateAnswer> network_mount(NodeLook& look) {
  const GateView& view = look.view;
  if (view.settings.allows(Risk::network_mount))
    return GateAnswer::open("healing.allow accepts it");
  const auto& mounts = look.mounts();
  if (!mounts) return mounts.error();
  RoutesOverCards& routes = look.routes();
  for (const Mount& mount : *mounts) {
    if (!mount.is_remote() || mount.uses_rdma()) continue;
    const auto interface = routes.route_of(mount);
    if (!interface) return interface.error();
    if (!interface->empty())
      return GateAnswer::closed(fmt::format(
          "{} is mounted over a card, through {}; healing.allow can accept network_mount",
          mount.place, *interface));
  }
  return GateAnswer::open("no mount goes over a card");
}

}  // namespace ibmedic::idle_gate
