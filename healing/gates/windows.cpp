#include "healing/gates/windows.h"

#include <fmt/core.h>

#include "host/windows_facts.h"

namespace ibmedic::windows_gate {
namespace {

using Adapter = windows::Adapters::Adapter;
constexpr unsigned adapter_up = 1;

// Counts the active RDMA connections of each adapter. The result is absent where Windows has no
// such counter.
Result<Counts> active_connections(Host& host) {
  const auto sets = windows::ask<windows::CounterSets>(host);
  if (!sets) return sets.error();
  const auto activity = sets->all.find("RDMA Activity");
  if (activity == sets->all.end()) return {};
  if (!activity->second.error.empty()) return failure(activity->second.error);
  Counts connections;
  for (const auto& [adapter, counts] : activity->second.instances) {
    const auto active = counts.find("RDMA Active Connections");
    if (active != counts.end()) connections[adapter] = active->second;
  }
  return connections.empty() ? Result<Counts>() : connections;
}

// A port that cannot be read may be in use.
bool may_carry_rdma(const Snapshot& snapshot) {
  if (!snapshot.devices) return true;
  for (const Device& device : *snapshot.devices) {
    if (!device.ports) return true;
    for (const Port& port : *device.ports) {
      if (!port.state.is(PortState::down)) return true;
    }
  }
  const auto& driver = snapshot.driver;
  if (driver.failed() || (driver && driver->loaded.failed())) return true;
  return driver && driver->loaded && driver->loaded->flavor == Flavor::network_direct;
}

// Returns the name of the first adapter that passes `matters` and that a driver install would take
// down, or an empty name.
Result<std::string> first_over_card(const GateView& view,
                                    const std::function<bool(const Adapter&)>& matters) {
  const auto devices = windows::ask<windows::Devices>(view.host);
  if (!devices) return devices.error();
  const auto adapters = windows::ask<windows::Adapters>(view.host);
  if (!adapters) return adapters.error();
  const auto is_on_card = [&](const Adapter& adapter) {
    return std::any_of(devices->all.begin(), devices->all.end(), [&](const auto& device) {
      return to_lower(device.interface_guid) == to_lower(adapter.guid);
    });
  };
  // A card's adapter that is connected and has no address lies under a team or a virtual switch.
  // Any virtual adapter may then depend on it.
  const bool is_lent =
      std::any_of(adapters->all.begin(), adapters->all.end(), [&](const Adapter& adapter) {
        return is_on_card(adapter) && adapter.status == adapter_up && adapter.addresses.empty();
      });
  for (const Adapter& adapter : adapters->all) {
    if (adapter.status != adapter_up || !matters(adapter)) continue;
    // Azure's synthetic adapter carries the traffic itself while its virtual function is gone.
    const bool is_synthetic = adapter.description.starts_with("Microsoft Hyper-V Network Adapter");
    if (is_on_card(adapter) || (is_lent && !adapter.is_hardware && !is_synthetic))
      return printable(adapter.name);
  }
  return std::string();
}

}  // namespace

// It is not documented whether a job's connections show in the RDMA Activity counters, so a process
// that has loaded an RDMA library makes the node busy too.
Result<GateAnswer> busy(GateLook& look) {
  const GateView& view = look.view;
  auto users = idle_gate::busy(look);
  if (!users || !users->is_open()) return users;
  const auto connections = active_connections(view.host);
  if (connections.failed()) return connections.error();
  if (!connections && may_carry_rdma(view.snapshot))
    return invalid("a port is up, and the counter set RDMA Activity does not show it");
  if (!connections) return GateAnswer::open("no port is up, and no job has an RDMA library loaded");
  for (const auto& [adapter, count] : *connections) {
    if (count > 0)
      return GateAnswer::closed_by_job(fmt::format("{} has {}, which may be SMB Direct's", adapter,
                                                   count_of(count, "RDMA connection")));
  }
  return GateAnswer::open("no job has an RDMA library loaded, and there is no RDMA connection");
}

// Which guests have a virtual function cannot be seen, so any guest counts.
Result<GateAnswer> virtual_functions(GateLook& look) {
  return look.processes().then([](const NodeProcesses& processes) {
    const std::string guests =
        names_of(processes, [](const NodeProcess& process) { return process.name == "vmwp"; });
    return Result(guests.empty() ? GateAnswer::open("Hyper-V runs no guest here")
                                 : GateAnswer::closed("Hyper-V runs guests here: " + guests));
  });
}

Result<GateAnswer> default_route(GateLook& look) {
  const GateView& view = look.view;
  if (view.settings.allows(Risk::default_route)) return accepted_risk();
  return first_over_card(view, std::mem_fn(&Adapter::has_gateway))
      .then(idle_gate::default_route_through);
}

Result<GateAnswer> network_mount(GateLook& look) {
  const GateView& view = look.view;
  if (view.settings.allows(Risk::network_mount)) return accepted_risk();
  const auto connections = windows::ask<windows::Connections>(view.host);
  if (!connections) return connections.error();
  constexpr unsigned smb_nfs_iscsi[] = {445, 2049, 3260};
  auto adapter = first_over_card(view, [&](const Adapter& each) {
    return std::any_of(connections->all.begin(), connections->all.end(),
                       [&](const auto& connection) {
                         const auto is_its = [&](const std::string& own) {
                           return own.starts_with(connection.own_address + "/");
                         };
                         return (contains(smb_nfs_iscsi, connection.remote_port) ||
                                 contains(smb_nfs_iscsi, connection.own_port)) &&
                                std::any_of(each.addresses.begin(), each.addresses.end(), is_its);
                       });
  });
  if (!adapter) return adapter.error();
  if (adapter->empty()) return GateAnswer::open("no SMB, NFS or iSCSI runs over a card");
  return GateAnswer::closed(fmt::format(
      "SMB, NFS or iSCSI runs over a card, through {}; healing.allow can accept network_mount",
      *adapter));
}

}  // namespace ibmedic::windows_gate
