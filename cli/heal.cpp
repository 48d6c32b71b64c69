#include "cli/local_pass.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

struct HealFlags {
  Strings checks;
  // `serve` started this pass, so it logs, and repairs the named checks and no others.
  bool launched = false;
  bool dry_run = false;
};

int set_paused(const Options& options, bool paused, const char* message) {
  const Outcome outcome = open_healing_store(options.state_directory)->set_paused(paused);
  return outcome ? conclude(std::string(message)) : refuse(outcome.error());
}

// `serve` would do this too, but it may not run here.
void tell_cluster(const Options& options, const Config& config) {
  if (config.cluster.scheduler == Scheduler::none) return;
  if (const Outcome told = report_to_cluster(options, config, false); !told) {
    print(printable("The cluster is not in step yet, and `ibmedic report` tries again: " +
                        told.error().message,
                    attribute_limit) +
          "\n");
  }
}

int run_heal(const HealFlags& own, const Options& options, const SharedConfig& config) {
  const HealingSettings& settings = config->healing;
  LocalPass pass(options, config,
                 settings.repairs_are_on() ? IncidentStore::Access::read_write
                                           : IncidentStore::Access::read_only);
  PassContext context = pass.context();
  if (own.launched || !own.checks.empty()) context.only_checks = own.checks;
  if (own.launched) {
    const auto log_at = [](log::Level level) {
      return [level](const std::string& line) { log::write(level, line, {{"source", "heal"}}); };
    };
    context.say = log_at(log::Level::info);
    // `serve` logs the closed gates itself, and only when they change.
    context.say_routine = log_at(log::Level::debug);
  }
  const PassResult result = run_pass(context);
  if (!settings.has_work() && settings.mode != HealingMode::dry_run) tell_cluster(options, *config);
  return static_cast<int>(result);
}

int run_heal_pause(const Options& options, const SharedConfig& /*config*/) {
  return set_paused(options, true,
                    "Healing is paused. An attempt that is under way runs to its end.\n");
}

int run_heal_resume(const Options& options, const SharedConfig& /*config*/) {
  return set_paused(options, false, "Healing is no longer paused.\n");
}

int run_heal_reset(const Options& options, const SharedConfig& /*config*/) {
  const auto message = reset_healing(*open_healing_store(options.state_directory),
                                     *open_local_system("/"), system_now());
  if (!message) return refuse(message.error());
  const int exit_code = conclude(*message + "\n");
  // A reset must work while the config is broken, too.
  if (const auto config = load_config(options)) tell_cluster(options, **config);
  return exit_code;
}

}  // namespace

RunCommand heal_command(Flags& flags) {
  const auto own = std::make_shared<HealFlags>();
  flags.add_check_list("--check", own->checks, "Repair only the findings of these checks");
  // `heal reset --dry-run` must not be taken for a plain reset.
  flags.add_switch("--dry-run", own->dry_run, "Say what would be done, whatever healing.mode is")
      .is_inherited = false;
  flags.add_switch("--launched", own->launched, "");
  flags.finish = [own](Options& options) -> Outcome {
    if (own->dry_run) options.healing_mode = HealingMode::dry_run;
    return done;
  };
  return [own](const Options& options, const SharedConfig& config) {
    return run_heal(*own, options, config);
  };
}

RunCommand heal_pause_command(Flags& /*flags*/) { return run_heal_pause; }

RunCommand heal_resume_command(Flags& /*flags*/) { return run_heal_resume; }

RunCommand heal_reset_command(Flags& /*flags*/) { return run_heal_reset; }

}  // namespace ibmedic
