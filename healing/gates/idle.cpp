#include "healing/gates/idle.h"

#include <fmt/core.h>

#include "healing/gates/proof.h"
#include "healing/gates/sysfs.h"
#include "healing/remedies/shipped.h"
#include "host/rdma/netlink.h"

namespace ibmedic::idle_gate {
namespace {

// Gives a line "<device> <count>" for each device. Kernels before 5.0 count no contexts.
Result<std::string> read_context_counts() {
  const auto devices = read_rdma_resources();
  // Only an error without a text means that there was no device to ask about.
  if (!devices)
    return devices.error().message.empty() ? devices.error() : failure(devices.error().message);
  std::string lines;
  for (const auto& [device, totals] : *devices) {
    if (totals.contains("ctx")) lines += fmt::format("{} {}\n", device, totals.at("ctx"));
  }
  return lines;
}

Result<Counts> count_verbs_descriptors(Host& host, const NodeProcesses& processes) {
  Counts by_device;
  for (const NodeProcess& process : processes) {
    for (const std::string& node : process.rdma_nodes) {
      if (!node.starts_with("uverbs")) continue;
      const auto device = host.read("/sys/class/infiniband_verbs/" + node + "/ibdev");
      if (device.failed()) return device.error();
      if (device) ++by_device[std::string(trim(*device))];
    }
  }
  return by_device;
}

// From inside a PID namespace the node's processes cannot be seen, but the kernel still counts
// their verbs contexts. Each context has a descriptor of its own, so those beyond the descriptors
// that were seen are someone else's. Returns the device, or an empty name.
Result<std::string> device_with_hidden_users(Host& host, const NodeProcesses& processes) {
  const auto lines = empty_if_absent(host.ask_kernel("verbs contexts", read_context_counts));
  if (!lines || lines->empty()) return lines;
  auto seen = count_verbs_descriptors(host, processes);
  if (!seen) return seen.error();
  for (const std::string_view line : split(trim(*lines), '\n')) {
    const auto space = line.rfind(' ');
    const std::string device(line.substr(0, space));
    const auto contexts = parse_decimal(line.substr(space + 1));
    if (!contexts) return contexts.error().within("the count of verbs contexts");
    if (*contexts > (*seen)[device]) return printable(device);
  }
  return std::string();
}

// The system service that a process runs in. It only serves a message, so `usual` will do if that
// cannot be learned.
std::string unit_of(Host& host, const NodeProcess& process, const char* usual) {
  constexpr std::string_view unit_letters = "abcdefghijklmnopqrstuvwxyz0123456789-_.@";
  const auto groups = host.read("/proc/" + process.id + "/cgroup");
  if (!groups) return usual;
  for (const std::string_view line : split(*groups, '\n')) {
    const std::string_view unit = base_name(line);
    if (has_text(line, ":/system.slice/") && unit.ends_with(".service") &&
        to_lower(unit).find_first_not_of(unit_letters) == std::string::npos)
      return std::string(unit);
  }
  return usual;
}

std::string steps_that_stop(const Strings& units) {
  return fmt::format(
      "the remedy needs a before-step such as `before: [/usr/bin/systemctl, stop, {0}]`, and "
      "`after: [/usr/bin/systemctl, start, {0}]`",
      join(units, ", "));
}

Result<Strings> cards_with_functions(Host& host, const std::string& directory, const char* count) {
  return entries_where(host, directory, count, [](std::string_view value) { return value != "0"; });
}

}  // namespace

Result<GateAnswer> busy(GateLook& look) {
  const auto& processes = look.processes();
  if (!processes) return processes.error();
  const std::string users = names_of(*processes, [&](const NodeProcess& process) {
    return !process.rdma_nodes.empty() && !process.is_stack_daemon() &&
           !process.is_among(look.view.settings.ignore_processes);
  });
  if (!users.empty()) return GateAnswer::closed_by_job("RDMA is in use by " + users);
  const auto device = device_with_hidden_users(look.view.host, *processes);
  if (!device) return device.error();
  if (!device->empty())
    return GateAnswer::closed_by_job(*device +
                                     " is in use by a process that cannot be seen from here");
  return GateAnswer::open(
      fmt::format("no job has an RDMA device open (processes seen: {})", processes->size()));
}

// A process of ignore_processes is no job, but the device that it has open keeps a module from
// being unloaded all the same.
Result<GateAnswer> ignored_process(GateLook& look) {
  const GateView& view = look.view;
  if (!reloads_stack(view.plan.remedy))
    return GateAnswer::open("the remedy is no shipped one that reloads");
  const auto& processes = look.processes();
  if (!processes) return processes.error();
  const auto holds_stack = [&](const NodeProcess& process) {
    return !process.rdma_nodes.empty() && !process.is_stack_daemon() &&
           process.is_among(view.settings.ignore_processes);
  };
  Strings units;
  for (const NodeProcess& process : *processes) {
    if (!holds_stack(process)) continue;
    if (std::string unit = unit_of(view.host, process, "ITS.service"); !contains(units, unit))
      units.push_back(std::move(unit));
  }
  if (units.empty()) return GateAnswer::open("no ignored process has an RDMA device open");
  return GateAnswer::closed(fmt::format("the stack cannot be unloaded while {} has it open; {}",
                                        names_of(*processes, holds_stack), steps_that_stop(units)));
}

Result<GateAnswer> virtual_functions(GateLook& look) {
  const GateView& view = look.view;
  if (const Outcome seen = check_sysfs(view.host); !seen) return seen.error();
  const auto& functions = view.snapshot.pci;
  auto cards = cards_with_functions(view.host, "/sys/class/infiniband", "device/sriov_numvfs");
  // Without the pci collector, a card that has no RDMA device is found by its driver.
  for (const std::string driver : {"mlx5_core", "mlx4_core"}) {
    if (functions.absent() && cards && cards->empty())
      cards = cards_with_functions(view.host, "/sys/bus/pci/drivers/" + driver, "sriov_numvfs");
  }
  if (!cards) return cards.error();
  if (!cards->empty())
    return GateAnswer::closed("virtual functions are active on " + join(*cards, ", "));
  if (functions.failed()) return functions.error();
  if (const auto& unknown = view.snapshot.unidentified_pci; !unknown.empty())
    return unknown.begin()->second;
  if (functions) {
    for (const PciFunction& function : *functions) {
      if (function.has_parent_function)
        return GateAnswer::closed("the virtual function " + function.address + " is active");
    }
  }
  return GateAnswer::open("no card has a virtual function");
}

Result<GateAnswer> subnet_manager(GateLook& look) {
  const auto& processes = look.processes();
  if (!processes) return processes.error();

  const auto nvlsm = std::find_if(processes->begin(), processes->end(),
                                  [](const NodeProcess& each) { return each.name == "nvlsm"; });
  if (nvlsm != processes->end())
    return GateAnswer::closed(fmt::format(
        "nvlsm ({}) is the subnet manager of this node's NVSwitches, and the GPUs need it for "
        "NVLink; {}",
        nvlsm->id,
        steps_that_stop({unit_of(look.view.host, *nvlsm, "nvidia-fabricmanager.service")})));
  const std::string managers = names_of(*processes, [](const NodeProcess& process) {
    return process.holds("issm") || process.name == "opensm";
  });
  return managers.empty() ? GateAnswer::open("no process is a subnet manager")
                          : GateAnswer::closed("a subnet manager runs here: " + managers);
}

Result<GateAnswer> default_route(GateLook& look) {
  if (look.view.settings.allows(Risk::default_route)) return accepted_risk();
  return look.routes().default_route().then(default_route_through);
}

Result<GateAnswer> default_route_through(const std::string& interface) {
  if (interface.empty()) return GateAnswer::open("no default route goes over a card");
  return GateAnswer::closed(fmt::format(
      "the default route goes over a card, through {}; healing.allow can accept default_route",
      interface));
}

}  // namespace ibmedic::idle_gate
