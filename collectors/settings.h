#pragma once

#include <functional>
#include <string>

#include "base/text.h"
#include "base/time.h"
#include "host/net/http_client.h"
#include "model/rdma.h"

namespace ibmedic {

struct FabricSettings {
  // How many intervals a query rests after it has gone unanswered.
  static constexpr int back_off = 15;

  Duration interval = 2min;
  Duration timeout = 500ms;
  int tries = 3;
};

struct CollectorSettings {
  Strings disabled;
  std::function<bool(const std::string&)> device_filter;  // if unset, every device is read
  // Files that seldom change are read again after this time.
  Duration slow_period = 30s;
  std::string driver_module;  // if empty, the module is looked for among the known drivers
  Strings further_extensions;
  bool every_extension = false;
  bool ask_metadata = false;
  HttpAddress metadata_address{"169.254.169.254"};
  std::string dapl_file;   // if empty, the DAT library's usual paths are tried in turn
  Strings ipoib_adapters;  // the names of the Windows adapters that are known to be IPoIB
  CounterSource counter_source = CounterSource::sysfs;
  FabricSettings fabric;
  Duration phy_interval = 5min;
  Duration verbs_interval = 15min;

  // These are set by the command that runs, and have no config key.
  std::string state_directory;
  // The command may collect only once, so a collection waits for the fabric's survey to end.
  bool one_shot = false;
  // The command only judges the node, so collectors may skip what no check uses.
  bool verdict_only = false;

  // These are derived from the config's `expect` section.
  Strings expected_modules;
  std::string expected_extension;
  std::string dapl_provider;
  std::string opensm_service;
  bool expects_network_direct = false;
  bool knows_vm_size = false;

  bool runs(std::string_view collector) const { return !contains(disabled, collector); }
  bool wants_device(const std::string& name) const { return !device_filter || device_filter(name); }
};

}  // namespace ibmedic
