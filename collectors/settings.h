#pragma once

#include <functional>
#include <string>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

struct CollectorSettings {
  Strings disabled;
  std::function<bool(const std::string&)> device_filter;  // none lets every device through
  // How old a reading of a file that seldom changes may get.
  Duration slow_period = 30s;
  std::string driver_module;  // empty: found among the known drivers
  Strings further_extensions;

  bool wants_device(const std::string& name) const { return !device_filter || device_filter(name); }
};

}  // namespace ibmedic
