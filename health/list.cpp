#include "health/check.h"

namespace ibmedic {

void judge_driver_drift(const Node& node, Verdict& verdict);

std::span<const Check> all_checks() {
  static constexpr Check checks[] = {
      {"driver_drift", Severity::warning, judge_driver_drift,
       "The driver is not of the flavor or version in `expect.driver`. A version in `accept` gives "
       "info."},
  };
  return checks;
}

}  // namespace ibmedic
