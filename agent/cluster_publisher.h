#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "agent/report.h"
#include "cluster/cluster.h"

namespace ibmedic {

NodeView node_view_of(const Report& report);

// Keeps the cluster told, off the path of any scrape.
class ClusterPublisher {
 public:
  // `serve` cannot run scontrol, so for Slurm it has `ibmedic report` started.
  explicit ClusterPublisher(std::function<Outcome()> start_report)
      : start_report_(std::move(start_report)) {}

  void consider(const Report& report);
  // Unset where this process does not talk to the cluster itself.
  std::optional<bool> is_in_step();

 private:
  void consider_for_slurm(const Report& report);
  [[noreturn]] void keep_publishing();

  // Only the thread that collects touches these.
  std::function<Outcome()> start_report_;
  ConditionHistory memory_;
  std::optional<std::string> reported_signs_;
  Duration report_at_{};
  Duration pause_{};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Config> config_;
  std::optional<NodeCondition> condition_;
  bool has_news_ = false;
  std::optional<bool> in_step_;
};

}  // namespace ibmedic
