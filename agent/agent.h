#pragma once

#include <atomic>
#include <memory>

#include "agent/cluster_publisher.h"
#include "agent/healing_trigger.h"
#include "agent/monitor.h"
#include "agent/options.h"
#include "agent/report_log.h"
#include "agent/traffic_log.h"

namespace ibmedic {

// The running exporter, without its HTTP server. Any number of threads may use it at once.
class Agent {
 public:
  Agent(Options options, std::shared_ptr<const Config> config, HealingTrigger::Ask ask_for_pass,
        std::function<Outcome()> start_report);

  const Options& options() const { return options_; }
  bool is_ready() const { return ready_; }
  ServerFacts facts();
  Traffic recent_traffic() { return traffic_.recent(); }

  std::shared_ptr<const Report> report(Duration patience);

  // Collects if a whole interval has passed without a scrape, so that checks and healing never
  // depend on Prometheus. Returns the time until that is due again.
  Duration collect_if_due();

  // A config that is refused, or whose file hangs, leaves the old one in force.
  Outcome reload();
  void begin_reload();

 private:
  void watch(Report& report);
  void load_new_config();
  Outcome keep_old_config(const Error& error);

  const Options options_;
  const std::shared_ptr<IncidentStore> incidents_;
  HealingTrigger trigger_;
  ClusterPublisher cluster_;
  ReportLog log_;
  TrafficLog traffic_;
  Monitor monitor_;
  std::atomic<bool> ready_{false};
  std::atomic<bool> reload_succeeded_{true};
  std::atomic<WallTime> config_loaded_at_;
  Errand reloading_{[this] { load_new_config(); }};
};

}  // namespace ibmedic
