#include "agent/cluster_publisher.h"

#include "agent/cluster_link.h"
#include "healing/pass.h"
#include "host/log.h"
#include "host/process/threads.h"

namespace ibmedic {

ClusterPublisher::ClusterPublisher(const std::string& state_directory, Duration interval,
                                   std::shared_ptr<IncidentStore> incidents,
                                   std::function<Outcome()> start_report)
    : incidents_(std::move(incidents)),
      marks_(open_marks_store(state_directory)),
      start_report_(std::move(start_report)),
      schedule_(interval) {}

void ClusterPublisher::consider(const Report& report) {
  const ClusterSettings& settings = report.config->cluster;
  const bool has_scheduler = settings.scheduler != Scheduler::none;
  const MarksNote note = has_scheduler ? marks_->load() : MarksNote();
  {
    const std::lock_guard lock(mutex_);
    is_drained_.reset();
    if (has_scheduler && note.is_about(settings.node_name, moment_of(report.snapshot)))
      is_drained_ = !note.is_unmarked && !note.was_refused;
  }
  if (!has_scheduler || !report.incidents) return;
  if (std::exchange(scheduled_config_, report.config) != report.config) schedule_.start_over();
  const NodeState state{*report.incidents, *report.healing.journal, moment_of(report.snapshot),
                        report.config->healing.repairs_are_on()};
  if (!schedule_.is_due(settings, state, note, is_in_step() == false)) return;

  if (settings.scheduler == Scheduler::slurm) {
    if (const Outcome started = start_report_(); !started)
      log::warn("Slurm cannot be told", {{"error", started.error().message}});
    return;
  }
  const std::lock_guard lock(mutex_);
  if (const Outcome started = config_ ? done : start_thread([this] { keep_publishing(); });
      !started) {
    log::warn("Kubernetes cannot be told", {{"error", started.error().message}});
    in_step_ = false;
    return;
  }
  config_ = report.config;
  boot_id_ = state.now.boot_id;
  is_due_ = true;
  changed_.notify_one();
}

void ClusterPublisher::keep_publishing() {
  std::optional<ClusterLink> link;
  std::shared_ptr<const Config> config;
  std::string boot_id;
  std::string last_error;
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [&] { return std::exchange(is_due_, false); });
    boot_id = boot_id_;
    if (std::exchange(config, config_) != config_)
      link.emplace(*config, incidents_, marks_, [&] { return boot_id; });
    lock.unlock();
    const Outcome outcome = link->reconciler().report();
    const std::string error = outcome ? "" : outcome.error().message;
    if (std::exchange(last_error, error) != error) {
      outcome ? log::info("Kubernetes is told again")
              : log::warn("Kubernetes cannot be told", {{"error", error}});
    }
    lock.lock();
    in_step_ = static_cast<bool>(outcome);
    changed_.wait_for(lock, link->asked_rest(), [] { return false; });
  }
}

std::optional<bool> ClusterPublisher::is_in_step() {
  const std::lock_guard lock(mutex_);
  return in_step_;
}

std::optional<bool> ClusterPublisher::is_drained() {
  const std::lock_guard lock(mutex_);
  return is_drained_;
}

}  // namespace ibmedic
