#include "agent/agent.h"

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
  return {.reload_succeeded = reload_succeeded_ && reloading_.running_for() < options_.timeout,
          .config_loaded_at = config_loaded_at_,
          .with_process_metrics = !options_.web.disable_exporter_metrics,
          .cluster_in_step = cluster_.is_in_step(),
          .is_drained = cluster_.is_drained(),
          .lost_log_lines = log::lost_lines()};
}

void Agent::watch(Report& report) {
  log_.log_problems(report.snapshot);
  log_.log_findings(report);
  log_.log_notes(report);
  // A pass and a report to the cluster work from what is stored.
  const bool is_stored = !is_state_behind();
  if (is_stored) trigger_.consider(report);
  log_.log_blocks(report.healing);
  if (is_stored) cluster_.consider(report);
  traffic_.add(report.snapshot);
  log::flush_file(options_.own_files_patience());
  ready_ = true;
}

std::shared_ptr<const Report> Agent::report(Duration patience) {
  return monitor_.report(options_.max_age, options_.timeout, patience);
}

Duration Agent::collect_if_due() {
  monitor_.report(options_.interval, options_.timeout);
  return options_.interval - monitor_.age();
}

Outcome Agent::keep_old_config(const Error& error) {
  log::error("the config is refused, and the old one stays in force", {{"error", error.message}});
  log::flush_file(options_.own_files_patience());
  reload_succeeded_ = false;
  return error;
}

void Agent::load_new_config() {
  auto config = load_config(options_);
  if (!config) {
    keep_old_config(config.error());
    return;
  }
  reload_succeeded_ = true;
  monitor_.reconfigure(std::move(*config));
  config_loaded_at_ = system_now().wall;
  log::info("the config is reloaded");
  log::flush_file(options_.own_files_patience());
}

void Agent::begin_reload() {
  if (const Outcome started = reloading_.start(); !started) keep_old_config(started.error());
}

Outcome Agent::reload() {
  if (const Outcome ran = reloading_.run(options_.timeout); !ran)
    return keep_old_config(ran.error().within("reading " + options_.config_path()));
  return reload_succeeded_ ? Outcome(done) : failure("the config is refused");
}

}  // namespace ibmedic
