#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "agent/build_info.h"
#include "collectors/collection.h"

namespace ibmedic {
namespace {

constexpr const char* general = "Flags";
constexpr const char* collecting = "Collecting";
constexpr const char* serving = "Serving";
constexpr const char* hidden = "";

using Take = std::function<Outcome(const std::string& text)>;

std::string default_listen_address() { return ":" + std::to_string(default_port); }

Outcome parse_cpu_list(const std::string& text, std::vector<unsigned>& cpus) {
  constexpr std::uint64_t cpu_limit = 1024;
  for (const std::string_view range : split(text, ',')) {
    const auto ends = split(range, '-');
    const std::uint64_t first = parse_decimal(ends.front()).value_or(cpu_limit);
    const std::uint64_t last = parse_decimal(ends.back()).value_or(cpu_limit);
    if (ends.size() > 2 || first > last || last >= cpu_limit)
      return invalid(quote(text) + " is not a list of CPUs under 1024, such as 0-1,64");
    for (auto cpu = static_cast<unsigned>(first); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return done;
}

// Binds the flags to an Options.
class Parser {
 public:
  Parser() {
    app_.fallthrough();
    app_.require_subcommand(0, 1);
    app_.option_defaults()->take_last();
    app_.get_formatter()->column_width(44);
    app_.set_help_flag("-h,--help", "Show this help, or a command's")->group(general);
    app_.set_version_flag("--version",
                          "ibmedic " + std::string(program_version()) + " (revision " +
                              std::string(program_revision()) + ")",
                          "Show the version")
        ->group(general);
    for (const CommandKind& kind : all_commands()) {
      const auto space = kind.name.find(' ');
      CLI::App& parent =
          space == std::string_view::npos ? app_ : command(kind.name.substr(0, space));
      CLI::App* added = parent.add_subcommand(std::string(kind.name.substr(space + 1)),
                                              std::string(kind.summary));
      added->group("Commands")
          ->footer((kind.example.empty() ? "" : "Example: " + std::string(kind.example) + "\n\n") +
                   "`ibmedic --help` lists the flags that every command takes.");
      commands_.emplace(kind.name, added);
    }
    add_general_flags();
    add_collecting_flags();
    add_serving_flags();
    add_command_flags();
    add_probe_flags(command("probe"), options_.probe);
  }

  Result<CommandLine> parse(Strings arguments) {
    std::reverse(arguments.begin(), arguments.end());
    try {
      app_.parse(arguments);
    } catch (const CLI::CallForHelp&) {
      return CommandLine{.text = app_.help()};
    } catch (const CLI::CallForVersion& version) {
      return CommandLine{.text = std::string(version.what()) + "\n"};
    } catch (const CLI::ExtrasError&) {
      return unexpected(app_.remaining(true));
    } catch (const CLI::ParseError& error) {
      return invalid(error.what());
    }
    const CommandKind* chosen = all_commands().data();
    for (const CommandKind& kind : all_commands()) {
      if (command(kind.name).parsed()) chosen = &kind;
    }
    if (!options_.replay_file.empty() && !chosen->replays)
      return invalid("`ibmedic " + std::string(chosen->name) + "` cannot take --replay");
    if (!options_.replay_file.empty() && options_.exporter)
      return invalid("--from excludes --replay");
    for (const std::string& name : collector_names()) {
      const auto choice = collector_choices_.find(name);
      if (choice == collector_choices_.end() ? no_default_collectors_ : !choice->second)
        options_.disabled_collectors.push_back(name);
    }
    for (const CLI::Option* option : app_.get_options()) {
      for (const std::string& value : option->results())
        options_.all_flags.push_back("--" + option->get_lnames()[0] + "=" + value);
      if (option->count() > 0 && option->get_group() != serving) {
        options_.common_flags.push_back("--" + option->get_lnames()[0] + "=" +
                                        option->results().back());
      }
    }
    if (options_.web.listen_addresses.empty())
      options_.web.listen_addresses = {default_listen_address()};
    options_.serves = chosen->name == "serve" || chosen->name == "service";
    options_.prints_config = chosen->name == "config";
    options_.verdict_only =
        contains(Strings{"check", "heal", "ack", "probe", "report"}, chosen->name);
    return CommandLine{options_, chosen};
  }

  std::vector<Flag> flags() {
    std::vector<Flag> list;
    const auto add = [&](std::string_view name, CLI::App& owner) {
      for (const CLI::Option* option : owner.get_options()) {
        if (option->get_group() == hidden || (!name.empty() && option == owner.get_help_ptr()))
          continue;
        list.push_back({std::string(name),
                        option->nonpositional() ? "--" + option->get_lnames()[0] : "",
                        option->get_expected_max() > 0 ? option->get_type_name() : "",
                        option->get_default_str(), option->get_description()});
      }
    };
    add("", app_);
    for (const CommandKind& kind : all_commands()) add(kind.name, command(kind.name));
    return list;
  }

 private:
  CLI::App& command(std::string_view name) { return *commands_.at(name); }

  Error unexpected(const Strings& words) {
    const std::string word = words.empty() ? "" : words[0].substr(0, words[0].find('='));
    const bool is_flag = word.starts_with('-');
    Strings known;
    for (const Flag& flag : is_flag ? flags() : std::vector<Flag>()) {
      if (flag.name == word) return invalid(word + " is a flag of `ibmedic " + flag.command + "`");
      known.push_back(flag.name);
    }
    for (const CommandKind& kind : all_commands()) {
      if (!is_flag && kind.name != word) known.emplace_back(kind.name);
    }
    return invalid("unknown " + std::string(is_flag ? "flag " : "command ") + quote(word) +
                   "; did you mean \"" + nearest_name(word, known) + "\"?");
  }

  static CLI::Option* add(CLI::App& owner, const std::string& name, const std::string& value,
                          const std::string& help, const Take& take) {
    const auto callback = [=](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        if (const Outcome taken = take(text); !taken)
          throw CLI::ValidationError(name, taken.error().message);
      }
      return true;
    };
    return owner.add_option(name, callback, help)->type_name(value)->group(general);
  }

  static CLI::Option* add_text(CLI::App& owner, const std::string& name, const std::string& value,
                               std::string& field, const std::string& help) {
    return add(owner, name, value, help,
               [&field](const std::string& text) -> Outcome {
                 if (text.empty()) return invalid("it needs a value");
                 field = text;
                 return done;
               })
        ->default_str(field);
  }

  static CLI::Option* add_duration(CLI::App& owner, const std::string& name, Duration& field,
                                   Duration least, const std::string& help) {
    return add(owner, name, "DURATION", help,
               [&field, least](const std::string& text) -> Outcome {
                 const auto length = parse_duration(text);
                 if (!length) return length.error();
                 if (*length < least)
                   return invalid("it must be at least " + format_duration(least));
                 field = *length;
                 return done;
               })
        ->default_str(format_duration(field));
  }

  // A switch that may be given a duration.
  static void add_timed_switch(CLI::App& owner, const std::string& name,
                               std::optional<Duration>& field, Duration usual,
                               const std::string& help) {
    add(owner, name, "[DURATION]", help + "; " + format_duration(usual) + " if none is given",
        [&field, usual](const std::string& text) -> Outcome {
          const auto length = text.empty() ? usual : parse_duration(text);
          if (!length) return length.error();
          field = std::max<Duration>(*length, 10ms);
          return done;
        })
        ->expected(0, 1);
  }

  // `take` gets the index of the word that was chosen.
  static CLI::Option* add_choice(CLI::App& owner, const std::string& name, const Strings& words,
                                 const std::string& help, const std::function<void(int)>& take) {
    return add(owner, name, join(words, "|"), help, [=](const std::string& text) -> Outcome {
      const auto found = std::find(words.begin(), words.end(), text);
      if (found == words.end()) return invalid(quote(text) + " is not one of " + join(words, ", "));
      take(static_cast<int>(found - words.begin()));
      return done;
    });
  }

  void add_format(std::string_view name, const Strings& formats) {
    add_choice(command(name), "--format", formats, "The output's form", [this, formats](int index) {
      options_.format = formats[index];
    })->default_str(options_.format);
  }

  void add_check_list(std::string_view name, const std::string& flag, const std::string& help) {
    add(command(name), flag, "ID,...", help, [this](const std::string& text) -> Outcome {
      for (const std::string_view id : split(text, ',')) {
        if (!contains(check_ids(), id))
          return invalid("unknown check " + quote(id) + "; did you mean \"" +
                         nearest_name(id, check_ids()) + "\"?");
        options_.checks.emplace_back(id);
      }
      return done;
    })->take_all();
  }

  void add_general_flags() {
    add_text(app_, "--config.file", "FILE", options_.config_file,
             "The YAML config; the default one need not exist")
        ->default_str(own_platform().config_file);
    add_text(app_, "--state.dir", "DIR", options_.state_directory,
             "Where history and the healing journal are kept");
    add_text(app_, "--path.rootfs", "DIR", options_.paths.rootfs,
             "Where the node's root is mounted; a prefix for all that is read of it");
    add_text(app_, "--path.sysfs", "DIR", options_.paths.sysfs,
             "The node's /sys, if it is not under --path.rootfs");
    add_text(app_, "--path.procfs", "DIR", options_.paths.procfs,
             "The node's /proc, if it is not under --path.rootfs");
    add_text(app_, "--replay", "FILE", options_.replay_file,
             "Read the node from a capture; nothing is stored or repaired");
    add_choice(app_, "--healing.mode", {"off", "dry-run", "enforce"},
               "Overrides healing.mode of the config",
               [this](int index) { options_.healing_mode = every(HealingMode{}).at(index); });
    app_.add_flag("--healing.on-node", options_.hooks_on_node,
                  "From a privileged container with the host's PIDs, run hooks in the node's own "
                  "namespaces")
        ->group(general);
    add_choice(app_, "--log.level", {"debug", "info", "warn", "error"}, "The least that is logged",
               [this](int index) { options_.log_level = static_cast<log::Level>(index); })
        ->default_str("info");
    add_choice(app_, "--log.format", {"logfmt", "json"}, "The log's form", [this](int index) {
      options_.log_format = static_cast<log::Format>(index);
    })->default_str("logfmt");
  }

  void add_collecting_flags() {
    add_duration(app_, "--collect.timeout", options_.timeout, 1ms,
                 "How long a collection waits for a device that does not answer")
        ->group(collecting);
    for (const Collector& collector : all_collectors()) {
      const std::string name(collector.name);
      const auto choose = [this, name](bool on) {
        return
            [this, name, on](std::int64_t count) { collector_choices_[name] = on == (count > 0); };
      };
      app_.add_flag_function("--collector." + name, choose(true), std::string(collector.reads))
          ->group(collecting);
      app_.add_flag_function("--no-collector." + name, choose(false))->group(hidden);
    }
    app_.add_flag("--collector.disable-defaults", no_default_collectors_,
                  "Run only the collectors that are named. All are on by default, and "
                  "--no-collector.NAME turns one off")
        ->group(collecting);
    auto* include = add_text(app_, "--collector.infiniband.device-include", "REGEX",
                             options_.device_include, "Read only the devices whose name matches");
    auto* exclude =
        add_text(app_, "--collector.infiniband.device-exclude", "REGEX", options_.device_exclude,
                 "Open no file of the devices whose name matches");
    include->group(collecting)->excludes(exclude->group(collecting));
    app_.add_flag("--compat.node-exporter", options_.node_exporter_names,
                  "Also give node_exporter's node_infiniband_* metrics")
        ->group(collecting);
  }

  void add_serving_flags() {
    WebOptions& web = options_.web;
    add_duration(app_, "--collect.max-age", options_.max_age, 0ms,
                 "A scrape reuses a collection that is younger than this")
        ->group(serving);
    add_duration(app_, "--collect.interval", options_.interval, 10ms,
                 "How often to collect when nobody scrapes")
        ->group(serving);
    add(app_, "--web.listen-address", "[HOST]:PORT", "Where to listen; may be repeated",
        [&web](const std::string& text) {
          web.listen_addresses.push_back(text);
          return done;
        })
        ->take_all()
        ->default_str(default_listen_address())
        ->group(serving);
    add_text(app_, "--web.config.file", "FILE", web.config_file,
             "TLS and passwords, in exporter-toolkit's format")
        ->group(serving);
    add(app_, "--web.telemetry-path", "PATH", "The metrics' route",
        [&web](const std::string& text) -> Outcome {
          if (!text.starts_with('/') || text.find_first_of("\"<>?#% ") != std::string::npos)
            return invalid(quote(text) + " is not a path, such as /metrics");
          web.telemetry_path = text;
          return done;
        })
        ->default_str(web.telemetry_path)
        ->group(serving);
    add(app_, "--web.max-requests", "N", "Scrapes at once beyond this get 503; 0 is no limit",
        [&web](const std::string& text) -> Outcome {
          const auto count = parse_decimal(text);
          if (!count) return count.error();
          web.max_requests = static_cast<int>(std::min<std::uint64_t>(*count, 1'000'000));
          return done;
        })
        ->default_str(std::to_string(web.max_requests))
        ->group(serving);
    add(app_, "--process.cpus", "LIST",
        "Run only on these CPUs, such as 0-1,64. Repairs are not pinned",
        [this](const std::string& text) { return parse_cpu_list(text, options_.cpus); })
        ->group(serving);
    app_.add_flag("--process.low-priority", options_.low_priority,
                  "Yield to jobs. Repairs keep the usual priority")
        ->group(serving);
    app_.add_flag("--web.disable-exporter-metrics", web.disable_exporter_metrics,
                  "Leave out the process_* metrics")
        ->group(serving);
    app_.add_flag("--web.enable-lifecycle", web.enable_lifecycle,
                  "Let a POST to /-/reload do what SIGHUP does")
        ->group(serving);
  }

  void add_command_flags() {
    add_text(command("metrics"), "--output", "FILE", options_.output_file,
             "Replace this file, atomically, in place of printing");
    add_timed_switch(command("status"), "--watch", options_.watch, 2s,
                     "Show it again and again, with each port's traffic");
    add_format("check", {"text", "json", "npd"});
    add_check_list("check", "--fail-on", "Only these checks set the exit code");
    add_timed_switch(command("check"), "--wait", options_.wait, 5min,
                     "Wait this long for the node to be healthy");
    add(command("check"), "--from", "[HOST]:PORT",
        "Take the verdict of a running exporter, and read nothing",
        [this](const std::string& text) -> Outcome {
          const auto address = HttpAddress::parse(text, default_port);
          if (!address) return address.error();
          options_.exporter = *address;
          return done;
        });
    add_duration(command("check"), "--deadline", options_.deadline, 10ms,
                 "With --from: unknown if there is no answer by then");
    add_text(command("capture"), "FILE", "FILE", options_.output_file,
             "Where to write it; - for standard output")
        ->required();
    add_text(command("ack"), "SUBJECT", "SUBJECT", options_.subject,
             "A port (mlx5_3:1), a device or a PCI address")
        ->required();
    add_check_list("heal", "--check", "Repair only the findings of these checks");
    command("heal").add_flag("--launched", options_.launched)->group(hidden);
    add_format("heal history", {"text", "json"});
  }

  void add_probe_flags(CLI::App& owner, ProbeOptions& probe) {
    const auto mark = [](std::optional<double>& field) {
      return [&field](const std::string& text) -> Outcome {
        field = parse_real(text).value_or(0);
        return *field > 0 ? Outcome(done) : invalid(quote(text) + " is not a positive number");
      };
    };
    const auto address = [](std::optional<HttpAddress>& field, bool listens) {
      return [&field, listens](const std::string& text) -> Outcome {
        const auto parsed =
            HttpAddress::parse(listens && text.empty() ? "0.0.0.0" : text, default_probe_port);
        if (!parsed) return parsed.error();
        field = *parsed;
        if (listens && text.starts_with(':')) field->host = "0.0.0.0";
        return done;
      };
    };
    add(owner, "--device", "NAME", "Only this device or port; may be repeated",
        [&probe](const std::string& text) {
          probe.devices.push_back(text);
          return done;
        })
        ->take_all();
    add(owner, "--min-gbps", "N", "Warn below this bandwidth", mark(probe.least_gbps));
    add(owner, "--max-latency-us", "N", "Warn above this one-way latency",
        mark(probe.most_microseconds));
    owner.add_flag("--force", probe.force, "Probe even while a job or a repair is at work")
        ->group(general);
    auto* listen =
        add(owner, "--listen", "[[HOST]:PORT]",
            "Wait for one other node, on port 10316 if none is given", address(probe.listen, true))
            ->expected(0, 1);
    add(owner, "--peer", "HOST[:PORT]", "Test across the fabric, with a node that listens",
        address(probe.peer, false))
        ->excludes(listen);
    add_duration(owner, "--wait", probe.patience, 10ms, "How long to wait for the other node");
    add_format("probe", {"text", "json"});
  }

  CLI::App app_{
      "Watches a node's InfiniBand, says what is wrong with it, and repairs driver drift.",
      "ibmedic"};
  std::map<std::string_view, CLI::App*> commands_;
  Options options_;
  std::map<std::string, bool> collector_choices_;
  bool no_default_collectors_ = false;
};

}  // namespace

Result<CommandLine> parse_command_line(const Strings& arguments) {
  return Parser().parse(arguments);
}

std::vector<Flag> all_flags() { return Parser().flags(); }

}  // namespace ibmedic
