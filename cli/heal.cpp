#include <fmt/core.h>

#include "agent/monitor.h"
#include "agent/node_facts.h"
#include "base/stored.h"
#include "cli/commands.h"
#include "cluster/cluster.h"
#include "healing/pass.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

std::string to_text(const JournalEntry& entry) {
  std::string text =
      format_time(entry.started.time.wall) + "  " + std::string(name_of(entry.ending));
  if (!entry.remedy.empty()) text += "  " + printable(entry.remedy);
  if (entry.attempt > 0) text += fmt::format(", attempt {}", entry.attempt);
  text += "\n";
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty())
      text += fmt::format("  {:9} {}\n", label, printable(value, Journal::output_limit));
  };
  add("result", entry.detail);
  for (const Finding& finding : entry.findings)
    add("finding", finding.check + ": " + finding.message);
  for (const StepRecord& step : entry.steps)
    add(name_of(step.step),
        join(step.command, " ") + (step.result.empty() ? "" : ": " + step.result));
  add("gates", join(entry.open_gates, ", ") + (entry.open_gates.empty() ? "" : ": open"));
  for (const Block& block : entry.blocks) add("blocked", block.reason + ": " + block.detail);
  if (!entry.driver_after.empty()) add("driver", entry.driver_before + " -> " + entry.driver_after);
  if (entry.ended) add("took", format_roughly(elapsed(entry.started, *entry.ended)));
  std::string_view label = "output";
  for (const std::string_view line : split(entry.output, '\n')) add(std::exchange(label, ""), line);
  return text;
}

int set_paused(const Options& options, bool paused, const char* message) {
  const Outcome outcome = HealingStore(options.state_directory).set_paused(paused);
  return outcome ? conclude(std::string(message)) : refuse(outcome.error());
}

}  // namespace

int run_heal(const Options& options, const SharedConfig& config) {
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
  // A hook starts in the root folder.
  Strings probe{program, "probe", "--path.rootfs=" + rootfs,
                "--state.dir=" + absolute_path(options.state_directory),
                "--config.file=" + absolute_path(options.config_path())};
  for (const std::string& flag : options.common_flags) {
    if (has_text(flag, "collect")) probe.push_back(flag);
  }
  // `serve` logs the closed gates itself, and only when they change.
  const auto say = [&](const std::string& line, bool is_routine) {
    if (!options.launched) {
      print(printable(line, attribute_limit) + "\n");
    } else {
      log::write(is_routine ? log::Level::debug : log::Level::info, line, {{"source", "heal"}});
    }
  };
  const auto coordinator = make_coordinator(config->cluster);
  const bool restricted = options.launched || !options.checks.empty();
  return static_cast<int>(
      run_pass({.settings = config->healing,
                .store = store,
                .host = *host,
                .coordinator = coordinator.get(),
                .rootfs = rootfs,
                .config_file = options.config_path(),
                .environment = environment,
                .probe_command = probe,
                .only_checks = restricted ? std::optional(options.checks) : std::nullopt,
                .observe = observe,
                .read_every_extension = read_every_extension,
                .say = [&](const std::string& line) { say(line, false); },
                .say_routine = [&](const std::string& line) { say(line, true); }}));
}

int run_heal_history(const Options& options, const SharedConfig& /*config*/) {
  const auto journal = HealingStore(options.state_directory).load();
  if (!journal) return refuse(journal.error());
  if (options.format == "json") return conclude(to_text(*journal));
  Strings entries;
  for (const JournalEntry& entry : journal->entries) entries.push_back(to_text(entry));
  return conclude(entries.empty() ? "The journal is empty.\n" : join(entries, "\n"));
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

}  // namespace ibmedic
