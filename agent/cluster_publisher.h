#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "agent/report.h"
#include "cluster/cluster.h"

namespace ibmedic {

NodeView node_view_of(const Report& report);

// Publishes the node's condition to the cluster in the background, so that no scrape waits for it.
class ClusterPublisher {
 public:
  // `serve` has given up the right to run scontrol, so for Slurm it asks its launcher to start
  // `ibmedic report`.
  explicit ClusterPublisher(std::function<Outcome()> start_report)
      : start_report_(std::move(start_report)) {}

  void consider(const Report& report);
  // Whether the cluster shows the node's present condition. It is unset where this process does not
  // talk to the cluster itself.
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
