#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "health/expectations.h"
#include "health/vm_sizes.h"
#include "model/finding.h"

namespace ibmedic {

// A counter by which `link_errors` judges a link.
struct ErrorRule {
  std::string_view counter;
  int limit;  // the default, within the window
  // Whether the counter is from hw_counters/. Jobs can raise those too, so they are judged only on
  // ports whose link counters may never move.
  bool is_transport;
  std::string_view reason;
};
std::span<const ErrorRule> error_rules();
constexpr std::string_view symbol_errors = "symbol_error";

// The reason for each default is with its config key.
struct Thresholds {
  int flaps = 3;
  Duration flap_window = 1h;
  Duration flap_clear_after = 15min;

  Duration error_window = 10min;
  double bit_error_rate = 1e-12;
  std::map<std::string, int, std::less<>> error_limits;  // one for each rule; 0 is off

  struct RatioWindow {
    Duration window;
    double ratio;
  };
  RatioWindow short_errors{12min, 1e-14};
  RatioWindow long_errors{125min, 1e-15};
  double raw_error_ratio = 1e-5;

  Duration unresponsive_after = 2s;
  Duration fault_window = 24h;
  Duration kernel_warning_window = 1h;
  Duration pcie_window = 1h;
  int pcie_correctable = 100;
  int temperature_margin = 5;
  int temperature_limit = 100;
  Duration extension_stuck_after = 1h;
  int memlock_mebibytes = 1024;
  int lost_connections = 5;
};

struct CheckSettings {
  bool enabled = true;
  Severity severity = Severity::warning;
};

struct HealthSettings {
  HealthSettings();

  Expectations expect;
  VmSizes vm_sizes;
  Duration boot_grace = 3min;
  Thresholds thresholds;
  std::map<std::string, CheckSettings, std::less<>> checks;  // has every check
};

}  // namespace ibmedic
