#include "exporter/metrics/families.h"

namespace ibmedic {

void add_azure_metrics(const Snapshot& snapshot, Exposition& out) {
  auto agent = out.gauge("ib_agent_info", {"version"}, "The version of Azure's Linux agent.");
  auto rdma =
      out.gauge("ib_agent_rdma_enabled", {}, "1 if waagent.conf has the agent set RDMA up.");
  auto host = out.gauge("ib_nd_host_info", {"version"}, "The host's Network Direct version.");
  auto daemon =
      out.gauge("ib_kvp_daemon_up", {}, "On a Network Direct VM, 1 if the KVP daemon runs.");

  const Azure& azure = snapshot.azure.or_empty();
  if (azure.agent_version) agent.add({azure.agent_version->text()}, 1);
  if (azure.agent) rdma.add({}, azure.agent->rdma_enabled ? 1 : 0);
  if (azure.host_driver_version) host.add({azure.host_driver_version->text()}, 1);
  daemon.add({}, azure.kvp_daemon_runs);
}

}  // namespace ibmedic
