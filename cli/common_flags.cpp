#include "cli/common_flags.h"

#include "base/spelling.h"
#include "cli/cpu_list.h"
#include "collectors/collection.h"

namespace ibmedic {
namespace {

struct CollectorChoices {
  std::map<std::string, bool> named;
  bool only_named = false;
};

std::string default_listen_address() { return ":" + std::to_string(default_port); }

Outcome take_cpu_list(const std::string& text, std::vector<unsigned>& cpus) {
  const auto listed = parse_cpu_list(with_plain_dashes(text), 1024);
  if (!listed) return invalid(quote(text) + " is not a list of CPUs under 1024, such as 0-1,64");
  cpus.insert(cpus.end(), listed->begin(), listed->end());
  return done;
}

void add_general_flags(Flags& flags, Options& options) {
  const auto take_config = [&options](const std::string& file) -> Outcome {
    if (file.empty()) return invalid("it needs a value");
    if (!options.config_file.empty()) options.unread_config_files.push_back(options.config_file);
    std::erase(options.unread_config_files, file);
    options.config_file = file;
    return done;
  };
  FlagSpec& config = flags.add("--config.file", "FILE",
                               "The YAML config; the default one need not exist", take_config);
  config.default_value = own_platform().config_file;
  config.repeats = true;
  flags.add_text("--state.dir", "DIR", options.state_directory,
                 "Where history and the healing journal are kept");
  flags.add_text("--path.rootfs", "DIR", options.paths.rootfs,
                 "Where the node's root is mounted; a prefix for all that is read of it");
  flags.add_text("--path.sysfs", "DIR", options.paths.sysfs,
                 "The node's /sys, if it is not under --path.rootfs");
  flags.add_text("--path.procfs", "DIR", options.paths.procfs,
                 "The node's /proc, if it is not under --path.rootfs");
  flags.add_text("--replay", "FILE", options.replay_file,
                 "Read the node from a capture; nothing is stored or repaired");
  flags.add_choice(
      "--healing.mode", {"off", "dry-run", "enforce"}, "Overrides healing.mode of the config",
      [&options](int index) { options.healing_mode = every(HealingMode{}).at(index); });
  flags.add_switch(
      "--healing.on-node", options.hooks_on_node,
      "From a privileged container with the host's PIDs, run hooks in the node's own namespaces");
  FlagSpec& level = flags.add_choice(
      "--log.level", {"debug", "info", "warn", "error"}, "The least that is logged",
      [&options](int index) { options.log_level = static_cast<log::Level>(index); });
  level.default_value = "info";
  FlagSpec& format = flags.add_choice(
      "--log.format", {"logfmt", "json"}, "The log's form",
      [&options](int index) { options.log_format = static_cast<log::Format>(index); });
  format.default_value = "logfmt";
}

void add_collecting_flags(Flags& flags, Options& options, CollectorChoices& choices) {
  flags.heading = "Collecting";
  flags.add_duration("--collect.timeout", options.timeout, 1ms,
                     "How long a collection waits for a device that does not answer");
  for (const Collector& collector : all_collectors()) {
    const std::string name(collector.name);
    flags.add_switch("--collector." + name, std::string(collector.reads),
                     [&choices, name](bool on) { choices.named[name] = on; });
    flags.add_switch("--no-collector." + name, "",
                     [&choices, name](bool off) { choices.named[name] = !off; });
  }
  flags.add_switch("--collector.disable-defaults", choices.only_named,
                   "Run only the collectors that are named. All are on by default, and "
                   "--no-collector.NAME turns one off");
  const FlagSpec& include =
      flags.add_text("--collector.infiniband.device-include", "REGEX", options.device_include,
                     "Read only the devices whose name matches");
  FlagSpec& exclude =
      flags.add_text("--collector.infiniband.device-exclude", "REGEX", options.device_exclude,
                     "Open no file of the devices whose name matches");
  exclude.excludes = include.name;
  flags.add_switch("--compat.node-exporter", options.node_exporter_names,
                   "Also give node_exporter's node_infiniband_* metrics");
}

void add_serving_flags(Flags& flags, Options& options) {
  WebOptions& web = options.web;
  const auto take_path = [&web](const std::string& text) -> Outcome {
    if (!text.starts_with('/') || text.find_first_of("\"<>?#% ") != std::string::npos)
      return invalid(quote(text) + " is not a path, such as /metrics");
    web.telemetry_path = text;
    return done;
  };
  const auto take_limit = [&web](const std::string& text) -> Outcome {
    const auto count = parse_decimal(text);
    if (!count) return count.error();
    web.max_requests = static_cast<int>(std::min<std::uint64_t>(*count, 1'000'000));
    return done;
  };
  flags.heading = serving_heading;
  flags.add_duration("--collect.max-age", options.max_age, 0ms,
                     "A scrape reuses a collection that is younger than this");
  flags.add_duration("--collect.interval", options.interval, 10ms,
                     "How often to collect when nobody scrapes");
  flags
      .add_texts("--web.listen-address", "[HOST]:PORT", web.listen_addresses,
                 "Where to listen; may be repeated")
      .default_value = default_listen_address();
  flags.add_text("--web.config.file", "FILE", web.config_file,
                 "TLS and passwords, in exporter-toolkit's format");
  flags.add("--web.telemetry-path", "PATH", "The metrics' route", take_path).default_value =
      web.telemetry_path;
  flags
      .add("--web.max-requests", "N", "Scrapes at once beyond this get 503; 0 is no limit",
           take_limit)
      .default_value = std::to_string(web.max_requests);
  flags.add("--process.cpus", "LIST",
            "Run only on these CPUs, such as 0-1,64. Repairs are not pinned",
            [&options](const std::string& text) { return take_cpu_list(text, options.cpus); });
  flags.add_switch("--process.low-priority", options.low_priority,
                   "Yield to jobs. Repairs keep the usual priority");
  flags.add_switch("--web.disable-exporter-metrics", web.disable_exporter_metrics,
                   "Leave out the process_* metrics");
  flags.add_switch("--web.enable-lifecycle", web.enable_lifecycle,
                   "Let a POST to /-/reload do what SIGHUP does");
}

}  // namespace

void add_common_flags(Flags& flags, Options& options) {
  const auto choices = std::make_shared<CollectorChoices>();
  add_general_flags(flags, options);
  add_collecting_flags(flags, options, *choices);
  add_serving_flags(flags, options);
  flags.finish = [choices](Options& parsed) -> Outcome {
    for (const std::string& name : collector_names()) {
      const auto choice = choices->named.find(name);
      if (choice == choices->named.end() ? choices->only_named : !choice->second)
        parsed.disabled_collectors.push_back(name);
    }
    if (parsed.web.listen_addresses.empty())
      parsed.web.listen_addresses = {default_listen_address()};
    return done;
  };
}

}  // namespace ibmedic
