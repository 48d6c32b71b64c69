#include "agent/monitor.h"
#include "agent/node_facts.h"
#include "cli/command.h"
#include "cluster/cluster.h"
#include "healing/pass.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

struct HealFlags {
  Strings checks;
  // `serve` started this pass, so it logs, and repairs the named checks and no others.
  bool launched = false;
};

int set_paused(const Options& options, bool paused, const char* message) {
  const Outcome outcome = HealingStore(options.state_directory).set_paused(paused);
  return outcome ? conclude(std::string(message)) : refuse(outcome.error());
}

int run_heal(const HealFlags& own, const Options& options, const SharedConfig& config) {
  const auto host = open_local_host(options.paths);
  const HealingStore store(options.state_directory);
  Monitor monitor({host, options.state_directory}, config);
  const auto observe = [&] {
    monitor.forget();
    const auto report = monitor.report(0ms, options.timeout);
    return Observation{report->snapshot, report->assessment, node_facts_of(*report)};
  };
  const auto read_every_extension = [&] {
    auto settings = std::make_shared<CollectorSettings>();
    settings->disabled = collector_names();
    if (config->collectors.runs("extension")) std::erase(settings->disabled, "extension");
    settings->every_extension = true;
    return Collection(host)
        .collect(settings, std::chrono::steady_clock::now() + options.timeout, true)
        .extensions;
  };
  const std::string program = own_executable().or_empty();
  const std::string rootfs = absolute_path(options.paths.rootfs);
  Strings environment = expectation_variables(config->health.expect);
  environment.insert(environment.end(), {"IBMEDIC_ROOTFS=" + (options.hooks_on_node ? "/" : rootfs),
                                         "IBMEDIC_PROGRAM=" + program});
  // The paths are absolute, because a hook starts in the root folder.
  Strings probe{program, "probe", "--path.rootfs=" + rootfs,
                "--state.dir=" + absolute_path(options.state_directory),
                "--config.file=" + absolute_path(options.config_path())};
  for (const std::string& flag : options.common_flags) {
    if (has_text(flag, "collect")) probe.push_back(flag);
  }
  // `serve` logs the closed gates itself, and only when they change.
  const auto say = [&](const std::string& line, bool is_routine) {
    if (!own.launched) {
      print(printable(line, attribute_limit) + "\n");
    } else {
      log::write(is_routine ? log::Level::debug : log::Level::info, line, {{"source", "heal"}});
    }
  };
  const auto coordinator = make_coordinator(config->cluster);
  const bool restricted = own.launched || !own.checks.empty();
  return static_cast<int>(
      run_pass({.settings = config->healing,
                .store = store,
                .host = *host,
                .coordinator = coordinator.get(),
                .rootfs = rootfs,
                .config_file = options.config_path(),
                .environment = environment,
                .probe_command = probe,
                .only_checks = restricted ? std::optional(own.checks) : std::nullopt,
                .observe = observe,
                .read_every_extension = read_every_extension,
                .say = [&](const std::string& line) { say(line, false); },
                .say_routine = [&](const std::string& line) { say(line, true); }}));
}

int run_heal_pause(const Options& options, const SharedConfig& /*config*/) {
  return set_paused(options, true,
                    "Healing is paused. An attempt that is under way runs to its end.\n");
}

int run_heal_resume(const Options& options, const SharedConfig& /*config*/) {
  return set_paused(options, false, "Healing is no longer paused.\n");
}

int run_heal_reset(const Options& options, const SharedConfig& /*config*/) {
  const auto message = reset_healing(HealingStore(options.state_directory), system_now());
  return message ? conclude(*message + "\n") : refuse(message.error());
}

}  // namespace

RunCommand heal_command(Flags& flags) {
  const auto own = std::make_shared<HealFlags>();
  flags.add_check_list("--check", own->checks, "Repair only the findings of these checks");
  flags.add_switch("--launched", own->launched, "");
  return [own](const Options& options, const SharedConfig& config) {
    return run_heal(*own, options, config);
  };
}

RunCommand heal_pause_command(Flags& /*flags*/) { return run_heal_pause; }

RunCommand heal_resume_command(Flags& /*flags*/) { return run_heal_resume; }

RunCommand heal_reset_command(Flags& /*flags*/) { return run_heal_reset; }

}  // namespace ibmedic
