#pragma once

#include "agent/incident_store.h"
#include "agent/options.h"
#include "cluster/reconciler.h"

namespace ibmedic {

// A reconciler with the configured scheduler and this node's state directory behind it.
class ClusterLink {
 public:
  // A scheduler must be configured.
  ClusterLink(const Config& config, std::shared_ptr<IncidentStore> incidents,
              std::shared_ptr<MarksStore> marks, std::function<std::string()> boot_id);

  Reconciler& reconciler() { return reconciler_; }
  Duration asked_rest() const { return client_->asked_rest(); }

 private:
  std::unique_ptr<SchedulerClient> client_;
  std::shared_ptr<MarksStore> marks_;
  std::unique_ptr<HealingStore> healing_;
  std::unique_ptr<System> system_;
  Reconciler reconciler_;
};

// Looks at the node once, and brings the scheduler into step with it. With `has_failed_job`, its
// critical findings keep jobs off at once, whatever the config says.
Outcome report_to_cluster(const Options& options, const Config& config, bool has_failed_job);

}  // namespace ibmedic
