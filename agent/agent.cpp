#include "agent/agent.h"

#include <thread>

namespace ibmedic {
namespace {

NodeSource with_incidents(NodeSource source, std::shared_ptr<IncidentStore> incidents) {
  // A capture is of another node, which must leave no trace in this one's state or cluster.
  if (!source.state_directory.empty()) source.incidents = std::move(incidents);
  return source;
}

}  // namespace

Agent::Agent(Options options, std::shared_ptr<const Config> config,
             HealingTrigger::Ask ask_for_pass, std::function<Outcome()> start_report)
    : options_(std::move(options)),
      incidents_(std::make_shared<IncidentStore>(options_, IncidentStore::Access::read_write,
                                                 Looker::keeper)),
      trigger_(std::move(ask_for_pass)),
      cluster_(options_.state_directory, options_.interval, incidents_, std::move(start_report)),
      monitor_(with_incidents(source_of(options_), incidents_), std::move(config),
               [this](Report& report) { watch(report); }),
      config_loaded_at_(system_now().wall) {}

ServerFacts Agent::facts() {
  return {.reload_succeeded = reload_succeeded_,
          .config_loaded_at = config_loaded_at_,
          .with_process_metrics = !options_.web.disable_exporter_metrics,
          .cluster_in_step = cluster_.is_in_step(),
          .is_drained = cluster_.is_drained()};
}

void Agent::watch(Report& report) {
  log_.log_problems(report.snapshot);
  log_.log_findings(report);
  log_.log_notes(report);
  trigger_.consider(report);
  log_.log_blocks(report.healing);
  cluster_.consider(report);
  traffic_.add(report.snapshot);
  ready_ = true;
}

void Agent::keep_collecting() {
  for (;;) {
    monitor_.report(options_.interval, options_.timeout);
    std::this_thread::sleep_for(options_.interval - monitor_.age());
  }
}

Outcome Agent::reload() {
  const std::lock_guard lock(reload_mutex_);
  auto config = load_config(options_);
  reload_succeeded_ = static_cast<bool>(config);
  if (!config) {
    log::error("the config is refused, and the old one stays in force",
               {{"error", config.error().message}});
    return config.error();
  }
  monitor_.reconfigure(std::move(*config));
  config_loaded_at_ = system_now().wall;
  log::info("the config is reloaded");
  return done;
}

}  // namespace ibmedic
