#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/capture.h"
#include "agent/config/config.h"
#include "host/host.h"
#include "host/log.h"
#include "host/platform.h"

namespace ibmedic {

// Provisional: it is not in Prometheus's list of default ports.
constexpr int default_port = 10315;
constexpr int default_probe_port = 10316;

constexpr int exit_failure = 1;
constexpr int exit_bad_usage = 3;
constexpr int exit_npd_unknown = 2;

struct WebOptions {
  Strings listen_addresses;
  std::string config_file;
  std::string telemetry_path = "/metrics";
  int max_requests = 40;
  bool disable_exporter_metrics = false;
  bool enable_lifecycle = false;
};

struct ProbeOptions {
  Strings devices;
  bool force = false;
  std::optional<double> least_gbps;
  std::optional<double> most_microseconds;
  std::optional<HttpAddress> listen;
  std::optional<HttpAddress> peer;
  Duration patience = 2min;
};

// The command line.
struct Options {
  std::string config_file;  // empty: the default one, if it exists
  std::string state_directory = own_platform().state_directory;
  HostPaths paths;
  Duration max_age = 1s;
  Duration interval = 30s;
  Duration timeout = 3s;
  Strings disabled_collectors;
  std::string device_include;
  std::string device_exclude;
  bool node_exporter_names = false;
  std::optional<HealingMode> healing_mode;
  bool hooks_on_node = false;
  std::vector<unsigned> cpus;
  bool low_priority = false;
  WebOptions web;
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::logfmt;
  // The flags that every command takes, as they were given, for a process that this one starts.
  Strings common_flags;
  Strings all_flags;  // those of `serve` too

  std::string replay_file;
  std::shared_ptr<const Capture> replay;

  // Of single commands.
  bool serves = false;
  bool prints_config = false;  // its output may go to other nodes, so it names none
  bool verdict_only = false;
  std::string output_file;
  std::string format = "text";
  Strings checks;
  std::string subject;
  std::optional<Duration> watch;
  std::optional<Duration> wait;
  std::optional<HttpAddress> exporter;
  Duration deadline = 5s;
  ProbeOptions probe;
  // `serve` started this pass: it logs, and repairs the named checks and no others.
  bool launched = false;

  std::string config_path() const {
    return config_file.empty() ? own_platform().config_file : config_file;
  }
};

// Loads the capture of --replay, and takes over how its node was read.
Outcome load_replay(Options& options);

// The config file, with the flags laid over it.
Result<std::shared_ptr<const Config>> load_config(const Options& options);

}  // namespace ibmedic
