#include "agent/agent.h"

#include <thread>

namespace ibmedic {

Agent::Agent(Options options, std::shared_ptr<const Config> config,
             HealingTrigger::Ask ask_for_pass, std::function<Outcome()> start_report)
    : options_(std::move(options)),
      trigger_(std::move(ask_for_pass)),
      cluster_(std::move(start_report)),
      monitor_(source_of(options_), std::move(config), [this](Report& report) { watch(report); }),
      config_loaded_at_(system_now().wall) {}

ServerFacts Agent::facts() {
  return {.reload_succeeded = reload_succeeded_,
          .config_loaded_at = config_loaded_at_,
          .with_process_metrics = !options_.web.disable_exporter_metrics,
          .cluster_in_step = cluster_.is_in_step()};
}

void Agent::watch(Report& report) {
  log_.log_problems(report.snapshot);
  log_.log_findings(report.assessment);
  log_.log_notes(report.assessment);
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
