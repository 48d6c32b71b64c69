#include "agent/config/sections.h"
#include "cluster/kubernetes/pods.h"

namespace ibmedic {

Setting cluster_section(ClusterSettings& cluster) {
  KubernetesSettings& kubernetes = cluster.kubernetes;
  const auto pod_patterns = list_of(
      scalar<std::string>("a pattern", kubernetes::checked_pod_pattern, plain_text().write));
  const auto label_selectors = list_of(
      scalar<std::string>("a selector", kubernetes::checked_label_selector, plain_text().write),
      Bare::one_item);
  return section(
      "cluster",
      {setting("scheduler", cluster.scheduler, choice<Scheduler>("scheduler"),
               "Who is told of findings, and limits repairs."),
       setting("node_name", cluster.node_name, plain_name(),
               "The node's name there. By default `NODE_NAME` or `SLURMD_NODENAME`, or else the "
               "host's name, for Slurm up to its first dot."),
       setting("keep_jobs_off", cluster.keep_jobs_off, boolean(),
               "Taint or drain the node while it has a critical finding."),
       setting("hold", cluster.hold, duration(),
               "How long a finding must last before the cluster is told."),
       setting("max_excluded", cluster.max_excluded, whole_number(1, 10000),
               "Nodes that findings may taint or drain at once. More have a common cause."),
       setting("relapses", cluster.relapses, whole_number(1),
               "A link that fails this often within a day keeps jobs off until `ack`."),
       setting("max_repairs", cluster.max_repairs, whole_number(1, 1000),
               "Nodes that may drain for a disruptive repair, or be in one, at once."),
       setting("max_failures", cluster.max_failures, whole_number(1),
               "Nodes that have failed or never returned, at which the fleet stops."),
       setting("repair_budget", cluster.repair_budget, whole_number(0),
               "Disruptive attempts in the whole fleet for each expectation, successes included."),
       setting("drain_timeout", cluster.drain_timeout, duration(1s),
               "After this a node that still has jobs gives its slot back."),
       setting("reboot_timeout", cluster.reboot_timeout, duration(1s),
               "After this a node that waits for its reboot counts as one that never returned."),
       section("kubernetes",
               {setting("condition", kubernetes.condition, boolean(),
                        "Set the node condition `InfiniBandHealthy`."),
                setting("events", kubernetes.events, boolean(), "Post Events."),
                setting("ignore_namespaces", kubernetes.ignore_namespaces, list_of(plain_name()),
                        "A drain does not wait for the pods in these."),
                setting("ignore_pods", kubernetes.ignore_pods, pod_patterns,
                        "Nor for these, as `NAMESPACE/NAME` with `*` for any text."),
                setting("ignore_pod_labels", kubernetes.ignore_pod_labels, label_selectors,
                        "Nor for those that one of these label selectors matches, such as "
                        "`app=proxy,tier!=batch`."),
                setting("api_server", kubernetes.api_server, plain_text(),
                        "`https://HOST:PORT`. By default the pod's own."),
                setting("credentials", kubernetes.credentials, absolute_file(),
                        "The folder with `token`, `ca.crt` and `namespace`.")}),
       section("slurm", {setting("scontrol", cluster.slurm.scontrol, absolute_file(),
                                 "Where that program is."),
                         setting("config", cluster.slurm.config, absolute_file(),
                                 "`SLURM_CONF`, if Slurm does not find it by itself.")})});
}

}  // namespace ibmedic
