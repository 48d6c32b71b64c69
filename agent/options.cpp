#include "agent/options.h"

#include "agent/config/missing_hooks.h"
#include "base/pattern.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

Outcome set_device_filter(const Options& options, CollectorSettings& settings) {
  const bool include = !options.device_include.empty();
  const std::string& pattern = include ? options.device_include : options.device_exclude;
  if (pattern.empty()) return done;
  const auto expression = Pattern::parse(pattern);
  if (!expression) return invalid("the device filter " + expression.error().message);
  settings.device_filter = [include, expression = *expression](const std::string& name) {
    return expression.matches(name) == include;
  };
  return done;
}

Result<Config> read_config_file(const std::string& named) {
  const std::string file = named.empty() ? own_platform().config_file : named;
  auto text = read_own_file(file, config_limit);
  if (text.absent() && named.empty()) text = std::string();
  auto config = text.then([&](const std::string& bytes) { return parse_config(bytes, file); });
  if (config && config->is_blank && !named.empty() && named != "/dev/null")
    config->warn(file + ":1: the file is empty, or has only comments");
  return config;
}

Result<Config> read_captured_config(const Options& options) {
  auto config = parse_config(options.replay->config, "the config in " + options.replay_file);
  if (config) config->warnings = warnings_in(options.replay->config);
  return config;
}

std::string usual_node_name(Scheduler scheduler) {
  const std::string host = host_name();
  return scheduler == Scheduler::slurm
             ? environment_variable("SLURMD_NODENAME").value_or(host.substr(0, host.find('.')))
             : environment_variable("NODE_NAME").value_or(to_lower(host));
}

// An installed program has its hooks beside its bin/ folder, and one that was just built has them
// beside itself.
std::string usual_hooks_directory() {
  const std::string program = own_executable().value_or("/usr/bin/ibmedic");
  std::string folder = program.substr(0, program.rfind('/'));
  if (!is_directory(folder + "/libexec/ibmedic"))
    folder.erase(std::min(folder.rfind('/'), folder.size()));
  return folder + "/libexec/ibmedic";
}

Outcome fit_to_windows(const Options& options, Config& config) {
  if (config.cluster.scheduler != Scheduler::none && !options.replay)
    return invalid(options.config_path() + ": cluster.scheduler needs Linux");
  HealingSettings& healing = config.healing;
  healing.own_hook_command = {own_executable().or_empty(), "hook"};
  if (healing.reboot_sentinel == HealingSettings().reboot_sentinel &&
      options.purpose != Purpose::print_config)
    healing.reboot_sentinel = absolute_path(options.state_directory) + "/reboot-required";
  return done;
}

}  // namespace

Outcome load_replay(Options& options) {
  if (options.replay_file.empty()) return done;
  auto capture = load_capture(options.replay_file);
  if (!capture) return capture.error();
  options.timeout = std::clamp<Duration>(capture->timeout, 1s, 10s);
  for (const std::string& name : capture->disabled_collectors)
    options.disabled_collectors.push_back(name);
  if (options.device_include.empty() && options.device_exclude.empty()) {
    options.device_include = capture->device_include;
    options.device_exclude = capture->device_exclude;
  }
  options.replay = std::make_shared<const Capture>(std::move(*capture));
  return done;
}

Result<std::shared_ptr<const Config>> load_config(const Options& options) {
  auto config = options.replay && options.config_file.empty()
                    ? read_captured_config(options)
                    : read_config_file(options.config_file);
  if (!config) return config.error();
  for (const std::string& unread : options.unread_config_files)
    config->warn(unread + ": it is not read, since only the last --config.file counts");

  if (const Outcome set = set_device_filter(options, config->collectors); !set) return set.error();
  config->collectors.disabled = options.disabled_collectors;
  config->collectors.state_directory = options.state_directory;
  config->collectors.one_shot = options.purpose != Purpose::serve;
  config->collectors.verdict_only = options.purpose == Purpose::judge;
  config->collectors.slow_period = std::min<Duration>(options.interval, 30s);
  if (own_platform().is_windows) {
    if (const Outcome fitted = fit_to_windows(options, *config); !fitted) return fitted.error();
  } else if (config->healing.hooks_directory.empty() && !config->healing.remedies.empty()) {
    config->healing.hooks_directory = usual_hooks_directory();
  }
  // With --healing.on-node the paths are the node's, and not this container's.
  if (!options.hooks_on_node && !options.replay) warn_of_missing_hooks(*config);
  if (options.healing_mode) config->healing.mode = *options.healing_mode;
  config->healing.runs_on_node = options.hooks_on_node;
  ClusterSettings& cluster = config->cluster;
  cluster.state_directory = options.state_directory;
  if (cluster.node_name.empty() && cluster.scheduler != Scheduler::none &&
      options.purpose != Purpose::print_config)
    cluster.node_name = usual_node_name(cluster.scheduler);
  if (options.replay) {
    config->healing = {.mode = HealingMode::off};
    cluster = {};
  }
  return std::make_shared<const Config>(std::move(*config));
}

}  // namespace ibmedic
