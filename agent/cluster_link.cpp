#include "agent/cluster_link.h"

#include "agent/monitor.h"
#include "cluster/slurm/client.h"

namespace ibmedic {

ClusterLink::ClusterLink(const Config& config, std::shared_ptr<IncidentStore> incidents,
                         std::shared_ptr<MarksStore> marks, std::function<std::string()> boot_id)
    : client_(make_scheduler_client(config.cluster)),
      marks_(std::move(marks)),
      healing_(open_healing_store(config.cluster.state_directory)),
      system_(open_local_system("/")),
      reconciler_({.settings = config.cluster,
                   .repairs_are_on = config.healing.repairs_are_on(),
                   .client = *client_,
                   .marks = *marks_,
                   .healing = *healing_,
                   .system = *system_,
                   .incidents = [store = std::move(incidents)] { return store->current(); },
                   .now =
                       [boot = std::move(boot_id)] {
                         return Moment{system_now(), boot()};
                       }}) {}

Outcome report_to_cluster(const Options& options, const Config& config, bool has_failed_job) {
  const auto own = std::make_shared<Config>(config);
  // Slurm drains a node whose prolog fails in any case, so the limit would only cost it our reason.
  if (has_failed_job) own->cluster.max_excluded = slurm_no_cap;
  NodeSource source = source_of(options, Looker::actor);
  source.has_failed_job = has_failed_job;
  const auto report = Monitor(source, own).report(0ms, options.timeout);
  return ClusterLink(*own, source.incidents, open_marks_store(options.state_directory),
                     [&] { return report->snapshot.system.boot_id.or_empty(); })
      .reconciler()
      .report();
}

}  // namespace ibmedic
