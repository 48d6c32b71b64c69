#pragma once

#include <functional>
#include <string>

#include "base/text.h"
#include "base/time.h"
#include "host/net/http_client.h"
#include "model/rdma.h"

namespace ibmedic {

struct FabricSettings {
  static constexpr int back_off = 15;  // intervals

  Duration interval = 2min;
  Duration timeout = 500ms;
  int tries = 3;
};

struct CollectorSettings {
  Strings disabled;
  std::function<bool(const std::string&)> device_filter;  // none lets every device through
  // How old a reading of a file that seldom changes may get.
  Duration slow_period = 30s;
  std::string driver_module;  // empty: found among the known drivers
  Strings further_extensions;
  bool every_extension = false;
  bool ask_metadata = false;
  HttpAddress metadata_address{"169.254.169.254"};
  std::string dapl_file;   // empty: the first of the library's own places
  Strings ipoib_adapters;  // on Windows, by name
  CounterSource counter_source = CounterSource::sysfs;
  FabricSettings fabric;
  Duration verbs_interval = 15min;

  // These follow from the command.
  std::string state_directory;
  bool one_shot = false;      // it waits for a survey, since it may have no later collection
  bool verdict_only = false;  // what no check looks at need not be read

  // These follow from the expectations.
  std::string expected_extension;
  std::string dapl_provider;
  std::string opensm_service;
  bool expects_network_direct = false;
  bool knows_vm_size = false;

  bool runs(std::string_view collector) const { return !contains(disabled, collector); }
  bool wants_device(const std::string& name) const { return !device_filter || device_filter(name); }
};

}  // namespace ibmedic
