#include "agent/cluster_publisher.h"

#include <thread>

#include "healing/pass.h"
#include "host/log.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

// An unchanged condition is published again this often, in case someone has removed it or the
// taint.
constexpr Duration resync_period = 30min;
constexpr Duration longest_pause = 5min;

}  // namespace

NodeView node_view_of(const Report& report) {
  const JournalEntry* attempt = report.healing.journal->or_empty().unfinished();
  return {report.assessment, report.acknowledgements, moment_of(report.snapshot),
          attempt != nullptr && attempt->disruptive};
}

void ClusterPublisher::consider(const Report& report) {
  const ClusterSettings& settings = report.config->cluster;
  if (settings.scheduler == Scheduler::slurm) consider_for_slurm(report);
  if (settings.scheduler != Scheduler::kubernetes) return;
  if (!settings.kubernetes.condition && !settings.kubernetes.events && !settings.keep_jobs_off)
    return;
  const auto condition = follow_condition(settings, node_view_of(report), memory_);
  const std::lock_guard lock(mutex_);
  if (!condition || (condition == condition_ && config_ == report.config)) return;
  if (!config_) std::thread([this] { keep_publishing(); }).detach();
  config_ = report.config;
  condition_ = condition;
  has_news_ = true;
  changed_.notify_one();
}

void ClusterPublisher::consider_for_slurm(const Report& report) {
  const ClusterSettings& settings = report.config->cluster;
  const bool is_drained = file_stamp(slurm_marker_path(settings)) != 0;
  if (!settings.keep_jobs_off && !is_drained) return;
  std::string signs;
  for (const Finding& finding : report.assessment.findings) {
    if (finding.severity == Severity::critical) signs += finding.check + finding.subject;
  }
  const bool is_quiet = signs.empty() && !is_drained;
  for (const auto& [subject, count] : report.acknowledgements)
    signs += subject + std::to_string(count);

  const Duration now = report.snapshot.taken_at.steady;
  const bool changed = std::exchange(reported_signs_, signs) != signs;
  if (!changed && (is_quiet || now < report_at_)) return;
  pause_ = changed ? std::max<Duration>(settings.hold, 1s) : std::min(pause_ * 2, resync_period);
  report_at_ = now + pause_ + jittered(pause_ / 4);
  if (const Outcome started = start_report_(); !started)
    log::warn("Slurm cannot be told", {{"error", started.error().message}});
}

void ClusterPublisher::keep_publishing() {
  std::unique_ptr<Reporter> reporter;
  std::shared_ptr<const Config> config;
  std::string last_error;
  Duration pause{};
  for (std::unique_lock lock(mutex_);;) {
    if (config != config_) reporter = make_kubernetes_reporter((config = config_)->cluster);
    const NodeCondition condition = *condition_;
    has_news_ = false;
    lock.unlock();
    const Outcome outcome = reporter->publish(condition);
    const std::string error = outcome ? "" : outcome.error().message;
    if (std::exchange(last_error, error) != error) {
      outcome ? log::info("Kubernetes is told again")
              : log::warn("Kubernetes cannot be told", {{"error", error}});
    }
    pause = outcome ? 0ms : std::clamp<Duration>(pause * 2, 1s, longest_pause);
    lock.lock();
    in_step_ = static_cast<bool>(outcome);
    // A new condition ends our own pause early, but not the rest that the API server has asked for.
    changed_.wait_for(lock, reporter->asked_rest(), [] { return false; });
    changed_.wait_for(lock, jittered(outcome ? resync_period : pause), [&] { return has_news_; });
  }
}

std::optional<bool> ClusterPublisher::is_in_step() {
  const std::lock_guard lock(mutex_);
  return in_step_;
}

}  // namespace ibmedic
