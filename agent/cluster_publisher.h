#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "agent/incident_store.h"
#include "agent/report.h"
#include "cluster/report_schedule.h"

namespace ibmedic {

// Has the cluster told of the node in the background, so that no scrape waits for it.
class ClusterPublisher {
 public:
  // `serve` has given up the right to run scontrol, so for Slurm it asks its launcher to start
  // `ibmedic report`.
  ClusterPublisher(const std::string& state_directory, Duration interval,
                   std::shared_ptr<IncidentStore> incidents, std::function<Outcome()> start_report);

  void consider(const Report& report);
  // Whether the cluster shows the node's present condition. It is unset where this process does not
  // talk to the cluster itself.
  std::optional<bool> is_in_step();
  // Whether a mark of ours kept jobs off the node when the scheduler was last asked. It is unset
  // until then, and while the marks change.
  std::optional<bool> is_drained();

 private:
  [[noreturn]] void keep_publishing();

  const std::shared_ptr<IncidentStore> incidents_;
  const std::shared_ptr<MarksStore> marks_;

  // Only the thread that collects touches these.
  std::function<Outcome()> start_report_;
  ReportSchedule schedule_;
  std::shared_ptr<const Config> scheduled_config_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Config> config_;
  std::string boot_id_;
  bool is_due_ = false;
  std::optional<bool> in_step_;
  std::optional<bool> is_drained_;
};

}  // namespace ibmedic
