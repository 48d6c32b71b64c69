#include "cli/probe/hosts/hosts.h"

#include <fmt/core.h>

#include "cli/probe/hosts/rendezvous.h"
#include "host/process/self.h"

namespace ibmedic::probing {
namespace {

HostReport offer_of(const Result<std::vector<ProbedPort>>& ports) {
  if (!ports) return {.refusal = Trouble::of(ports.error()).text};
  HostReport offer;
  for (const ProbedPort& port : *ports) {
    offer.ports.push_back({printable(port.subject), printable(port.slot),
                           port.settings ? Trouble() : Trouble::of(port.settings.error())});
  }
  return offer;
}

Result<HostReports> take_part(HostsTask& task, const Strings& names) {
  resolve_roster(task.roster);
  OwnIdentity identity{task.listen, {host_name()}, is_own_address};
  if (const auto name = environment_variable("SLURMD_NODENAME"))
    identity.names.insert(identity.names.begin(), *name);
  const auto own = find_own_host(task.roster, identity);
  if (!own) return own.error();
  const auto listener = listen_for_streams(listening_address(task.roster[*own], task.listen));
  if (!listener) return listener.error();

  Participant participant{names, *own, offer_of(task.ports), {.arrival = task.wait}};
  participant.call = [&](std::size_t index) -> Result<SharedStream> {
    const ListedHost& host = task.roster[index];
    if (!host.address) return invalid("its name cannot be resolved");
    auto stream =
        connect_stream_once({*host.address, host.listed.port}, participant.timeouts.answer);
    return stream ? stream : failure(stream.error().message);
  };
  participant.test = [&](std::size_t index, Role role, const SharedStream& stream) {
    ProbedPort port = task.ports->at(index);
    if (const Outcome idle = task.check_idle(); !idle) port.settings = idle.error();
    auto measured = probe_port(port, role, stream);
    // Each further test of the port would leave another thread stuck in its driver.
    if (has_hung(measured)) task.ports->at(index).settings = failure("its driver hangs");
    return measured;
  };
  return run_rendezvous(participant, **listener);
}

}  // namespace

Result<HostsVerdict> probe_with_hosts(HostsTask task) {
  if (task.ports.or_empty().size() > port_count_limit) {
    task.ports = invalid(fmt::format("this node has more than {} ports; choose some with --device",
                                     port_count_limit));
  }
  Strings names;
  for (const ListedHost& host : task.roster) names.push_back(host.name);
  const auto reports = take_part(task, names);
  if (!task.ports) return task.ports.error();
  if (!reports) return reports.error();
  return judge_hosts(names, *reports, task.marks, task.tolerance_percent);
}

}  // namespace ibmedic::probing
