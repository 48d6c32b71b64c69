#include "exporter/cli/command_line.h"

namespace ibmedic {

std::span<const CommandKind> all_commands() {
  using enum CommandKind::Needs;
  static constexpr CommandKind commands[] = {
      {"serve", run_serve, config,
       "Serve metrics, judge the node, and ask for repairs (the default)"},
      {"metrics", run_metrics, node, "Print one collection as Prometheus text"},
      {"heal", run_heal, config, "Run one healing pass now: at most one attempt"},
      {"heal history", run_heal_history, nothing, "Show the journal of repairs"},
      {"heal pause", run_heal_pause, nothing, "Start no repair until `heal resume`"},
      {"heal resume", run_heal_resume, nothing, "End a pause"},
      {"heal reset", run_heal_reset, nothing, "Give every remedy its attempts back"},
      {"config", run_config, config, "Validate the config and print it with its defaults"},
  };
  return commands;
}

}  // namespace ibmedic
