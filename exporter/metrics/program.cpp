#include "agent/build_info.h"
#include "exporter/metrics/families.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

void add_process(Exposition& out) {
  const ProcessUsage usage = process_usage();
  out.counter("process_cpu_seconds_total", {}, "User and system CPU time of this process.")
      .add({}, usage.cpu_seconds);
  out.gauge("process_resident_memory_bytes", {}, "Its resident memory.")
      .add({}, usage.resident_bytes);
  out.gauge("process_virtual_memory_bytes", {}, "Its virtual memory.").add({}, usage.virtual_bytes);
  out.gauge("process_open_fds", {}, "Its open file descriptors.").add({}, usage.open_files);
  out.gauge("process_max_fds", {}, "Its limit of open file descriptors.")
      .add({}, usage.open_file_limit);
  out.gauge("process_threads", {}, "Its threads.").add({}, usage.threads);
  out.gauge("process_start_time_seconds", {}, "When it started.").add({}, usage.start_time_seconds);
}

}  // namespace

void add_program_metrics(const Report& report, const MetricsRequest& request, Exposition& out) {
  auto success = out.gauge("ibmedic_scrape_collector_success", {"collector"},
                           "0 if the collector, or a whole device or interface of it, could not be "
                           "read. Absent hardware is no failure.");
  auto duration = out.gauge("ibmedic_scrape_collector_duration_seconds", {"collector"},
                            "From the collector's start until its last part was read.");
  for (const CollectorRun& run : report.snapshot.collectors) {
    if (contains(request.left_out, run.name)) continue;
    success.add({run.name}, run.success ? 1 : 0);
    duration.add({run.name}, run.seconds);
  }
  auto errors =
      out.counter("ibmedic_read_errors_total", {"collector", "cause"},
                  "Reads that failed, by cause: failed, permission_denied, invalid or timed_out.");
  for (const auto& [key, count] : report.read_errors) {
    if (!contains(request.left_out, key.first))
      errors.add({key.first, name_of(key.second)}, static_cast<double>(count));
  }
  auto loaded = out.gauge("ibmedic_library_loaded", {"library"},
                          "0 if libibumad or libibverbs is missing, and with it what it tells.");
  for (const auto& [name, problem] : report.snapshot.libraries)
    loaded.add({name}, problem.empty() ? 1 : 0);
  out.gauge("ibmedic_collection_timestamp_seconds", {},
            "When the collection behind this scrape began.")
      .add({}, to_seconds(report.snapshot.taken_at.wall.time_since_epoch()));
  out.gauge("ibmedic_build_info", {"version", "revision"}, "This program's version.")
      .add({program_version(), program_revision()}, 1);

  if (!request.server) return;
  out.gauge("ibmedic_config_last_reload_successful", {},
            "0 if the last reload was refused, and the old config is still in force.")
      .add({}, request.server->reload_succeeded ? 1 : 0);
  out.gauge("ibmedic_config_last_reload_success_timestamp_seconds", {},
            "When the config in force was loaded.")
      .add({}, to_seconds(request.server->config_loaded_at.time_since_epoch()));
  out.gauge("ibmedic_cluster_in_step", {},
            "0 while Kubernetes cannot be told, or the cap keeps the node from being tainted.")
      .add({}, request.server->cluster_in_step);
  out.gauge("ibmedic_node_drained", {},
            "1 while ibmedic has the node drained, tainted or cordoned. Left out with no "
            "scheduler, and until it has answered.")
      .add({}, request.server->is_drained);
  out.counter(
         "ibmedic_log_lines_lost_total", {},
         "Lines of the log that were dropped, because it was not read or could not be written.")
      .add({}, static_cast<double>(request.server->lost_log_lines));
  if (request.server->with_process_metrics) add_process(out);
}

}  // namespace ibmedic
