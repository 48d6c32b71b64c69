#include "cli/local_pass.h"

#include "agent/node_facts.h"
#include "host/process/self.h"

namespace ibmedic {

LocalPass::LocalPass(const Options& options, const SharedConfig& config,
                     IncidentStore::Access access)
    : options_(options),
      config_(config),
      host_(open_local_host(options.paths)),
      rootfs_(absolute_path(options.paths.rootfs)),
      store_(open_healing_store(options.state_directory)),
      system_(open_local_system(rootfs_)),
      incidents_(std::make_shared<IncidentStore>(options, access, Looker::actor)),
      monitor_({.host = host_, .state_directory = options.state_directory, .incidents = incidents_},
               config) {
  if (config->cluster.scheduler != Scheduler::none) {
    cluster_.emplace(*config, incidents_, open_marks_store(options.state_directory),
                     [this] { return boot_id_; });
  }
}

Observation LocalPass::observe() {
  monitor_.forget();
  const auto report = monitor_.report(0ms, options_.timeout);
  boot_id_ = report->snapshot.system.boot_id.or_empty();
  return {report->snapshot, report->assessment, node_facts_of(*report)};
}

Reading<std::vector<Extension>> LocalPass::read_every_extension() {
  auto settings = std::make_shared<CollectorSettings>();
  settings->disabled = collector_names();
  if (config_->collectors.runs("extension")) std::erase(settings->disabled, "extension");
  settings->every_extension = true;
  return Collection(host_)
      .collect(settings, std::chrono::steady_clock::now() + options_.timeout, true)
      .extensions;
}

PassContext LocalPass::context() {
  const std::string program = own_executable().or_empty();
  Strings environment = expectation_variables(config_->health.expect);
  environment.insert(
      environment.end(),
      {"IBMEDIC_ROOTFS=" + (options_.hooks_on_node ? "/" : rootfs_), "IBMEDIC_PROGRAM=" + program});
  // The paths are absolute, because a hook starts in the root folder.
  Strings probe{program, "probe", "--path.rootfs=" + rootfs_,
                "--state.dir=" + absolute_path(options_.state_directory),
                "--config.file=" + absolute_path(options_.config_path())};
  for (const std::string& flag : options_.common_flags) {
    if (flag.starts_with("--collect") || flag.starts_with("--no-collector")) probe.push_back(flag);
  }
  const auto say = [](const std::string& line) { print(printable(line, attribute_limit) + "\n"); };
  return {.settings = config_->healing,
          .store = *store_,
          .host = *host_,
          .system = *system_,
          .coordinator = cluster_ ? &cluster_->reconciler() : nullptr,
          .rootfs = rootfs_,
          .config_file = options_.config_path(),
          .environment = environment,
          .probe_command = probe,
          .observe = [this] { return observe(); },
          .read_every_extension = [this] { return read_every_extension(); },
          .say = say,
          .say_routine = say};
}

}  // namespace ibmedic
