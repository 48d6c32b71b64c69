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

struct WebOptions {
  Strings listen_addresses;
  std::string config_file;
  std::string telemetry_path = "/metrics";
  int max_requests = 40;
  bool disable_exporter_metrics = false;
  bool enable_lifecycle = false;
};

// What a command does with the node and the config, as far as that changes how they are read.
enum class Purpose {
  show,
  serve,         // It collects again and again, so slow facts may come from an earlier collection.
  judge,         // It needs only the verdict, so what no check looks at is not read.
  print_config,  // Its output may go to other nodes, so nothing in it names this one.
};

// The flags that every command takes. A command's own flags are in its file in cli/.
struct Options {
  std::string config_file;      // If it is empty, the default file is read where it exists.
  Strings unread_config_files;  // A later --config.file has replaced these.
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
  // The flags as they were given, for a process that this one starts.
  Strings common_flags;
  Strings all_flags;  // These include the flags that matter only for serving.

  std::string replay_file;
  std::shared_ptr<const Capture> replay;

  Purpose purpose = Purpose::show;

  // How long `serve` waits for its own files and its log.
  Duration own_files_patience() const { return timeout / 4; }
  std::string config_path() const {
    return config_file.empty() ? own_platform().config_file : config_file;
  }
};

// Loads the capture of --replay, and takes over how its node was read.
Outcome load_replay(Options& options);

// The config file, with the flags laid over it.
Result<std::shared_ptr<const Config>> load_config(const Options& options);

}  // namespace ibmedic
