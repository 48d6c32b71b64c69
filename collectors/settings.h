#pragma once

#include <functional>
#include <string>

#include "base/text.h"
#include "base/time.h"
#include "host/http_client.h"

namespace ibmedic {

struct CollectorSettings {
  Strings disabled;
  std::function<bool(const std::string&)> device_filter;  // none lets every device through
  // How old a reading of a file that seldom changes may get.
  Duration slow_period = 30s;
  std::string driver_module;  // empty: found among the known drivers
  Strings further_extensions;
  bool ask_metadata = false;
  HttpAddress metadata_address{"169.254.169.254"};
  std::string dapl_file;  // empty: the first of the library's own places

  // These follow from the expectations.
  std::string expected_extension;
  std::string dapl_provider;
  bool expects_network_direct = false;
  bool knows_vm_size = false;

  bool wants_device(const std::string& name) const { return !device_filter || device_filter(name); }
};

}  // namespace ibmedic
