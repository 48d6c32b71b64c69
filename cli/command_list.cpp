#include "cli/command_line.h"

namespace ibmedic {

std::span<const CommandKind> all_commands() {
  using enum CommandKind::Needs;
  static constexpr CommandKind commands[] = {
      {"serve", run_serve, config,
       "Serve metrics, judge the node, and ask for repairs (the default)", true},
      {"metrics", run_metrics, node, "Print one collection as Prometheus text", true,
       "ibmedic metrics --output /var/lib/node_exporter/ibmedic.prom"},
      {"status", run_status, node, "Show the ports, the driver and what is wrong, for a person",
       true, "ibmedic status --watch"},
      {"check", run_check, node, "Judge the node: exit 0 ok, 1 warning, 2 critical, 3 unknown",
       true, "ibmedic check --from :10315 --fail-on port_down,link_flapping"},
      {"baseline", run_baseline, node, "Print an `expect:` config that describes this node", true,
       "ibmedic baseline > config.yaml"},
      {"capture", run_capture, node, "Save all that a diagnosis reads, for --replay elsewhere",
       false, "ibmedic capture node17.gz && ibmedic status --replay node17.gz"},
      {"ack", run_ack, node, "Accept a port or a card as it is now", false, "ibmedic ack mlx5_3:1"},
      {"probe", run_probe, node,
       "Move real data over each port, and time it; exit codes as `check`", false,
       "ibmedic probe --device mlx5_3 --min-gbps 150"},
      {"report", run_report, node,
       "Tell Kubernetes or Slurm how the node is, once; `serve` does so by itself"},
      {"heal", run_heal, config, "Run one healing pass now: at most one attempt"},
      {"heal history", run_heal_history, nothing, "Show the journal of repairs"},
      {"heal pause", run_heal_pause, nothing, "Start no repair until `heal resume`"},
      {"heal resume", run_heal_resume, nothing, "End a pause"},
      {"heal reset", run_heal_reset, nothing, "Give every remedy its attempts back"},
      {"config", run_config, config, "Validate the config and print it with its defaults"},
      {"service", run_service, nothing, "On Windows: `serve`, as the service manager starts it"},
      {"service install", run_service_install, config,
       "Register the Windows service, with the flags that are given", false,
       "ibmedic service install --web.listen-address=:10315"},
      {"service uninstall", run_service_uninstall, nothing,
       "Stop the Windows service, and remove it"},
  };
  return commands;
}

}  // namespace ibmedic
