#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "agent/history_store.h"
#include "agent/incident_store.h"
#include "agent/options.h"
#include "agent/report.h"
#include "agent/timeline_recorder.h"
#include "collectors/collection.h"
#include "healing/journal/store.h"
#include "healing/system.h"
#include "host/process/self.h"
#include "host/process/threads.h"

namespace ibmedic {

// Where a node and its past come from: this machine, or a capture.
struct NodeSource {
  std::shared_ptr<Host> host;
  // With no state directory, nothing is loaded and nothing is stored.
  std::string state_directory;
  History history;
  RepairStatus repair;
  // Without it, the incidents last as long as the monitor.
  std::shared_ptr<IncidentStore> incidents;
  bool has_failed_job = false;
  // This names the node if the snapshot does not.
  std::string node = host_name();
};
NodeSource source_of(const Options& options, Looker looker = Looker::onlooker);

// Turns collections into reports. Any number of threads may use it, and callers that overlap share
// one collection.
class Monitor {
 public:
  // A watcher sees each new report before any caller does, one report at a time, and may add to it.
  using Watcher = std::function<void(Report&)>;

  Monitor(NodeSource source, std::shared_ptr<const Config> config, Watcher watcher = {});

  // Returns the last report if it is younger than `max_age`, or else a new one within `timeout`.
  std::shared_ptr<const Report> report(Duration max_age, Duration timeout);
  // For a caller that has less time than a collection may take. When that is over, it gets what has
  // been read by then, in a report that nobody else sees and that leaves no trace.
  std::shared_ptr<const Report> report(Duration max_age, Duration timeout, Duration patience);

  // Makes the next report read everything anew, even the files that seldom change.
  void forget();
  void reconfigure(std::shared_ptr<const Config> config);

  // How long ago the last collection ended.
  Duration age();
  // The history must not be used while a collection may be under way.
  HistoryStore& history() { return history_; }

 private:
  bool is_recent(Duration max_age) const;
  // Whoever has set `collecting_` calls it, with the lock.
  void collect(std::unique_lock<std::mutex>& lock);
  std::shared_ptr<const Report> glance(const std::shared_ptr<const Report>& before,
                                       std::shared_ptr<const Config> config);
  Report make_report(std::shared_ptr<const Config> config, Deadline deadline, bool fresh);
  bool reload_journal();
  void judge(Report& report);
  void track_incidents(Report& report, const History& history);

  // Only the thread that collects touches these, and a glance while that waits for the readers.
  std::shared_ptr<RdmaAccess> rdma_;
  Collection collection_;
  HistoryStore history_;
  TimelineRecorder timeline_;
  std::shared_ptr<IncidentStore> incidents_;
  bool has_failed_job_;
  std::string node_;
  std::unique_ptr<HealingStore> healing_store_;
  std::unique_ptr<System> system_ = open_local_system("/");
  RepairStatus repair_;
  Watcher watcher_;
  std::shared_ptr<const Result<Journal>> journal_;
  std::uint64_t journal_stamp_ = 0;
  ReadErrors read_errors_;

  std::mutex mutex_;
  std::condition_variable collected_;
  std::shared_ptr<const Config> config_;
  std::shared_ptr<const Report> latest_;
  Deadline latest_at_;
  std::uint64_t collections_ = 0;
  bool collecting_ = false;
  Deadline deadline_;
  bool wants_fresh_ = true;
  Errand collection_for_the_impatient_{[this] {
    std::unique_lock lock(mutex_);
    collect(lock);
  }};
};

}  // namespace ibmedic
