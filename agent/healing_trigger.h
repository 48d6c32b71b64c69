#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/report.h"

namespace ibmedic {

// Decides when `serve` asks for a healing pass. The pass checks every gate again for itself.
class HealingTrigger {
 public:
  // Starts a pass for the findings of these checks alone.
  using Ask = std::function<Outcome(const Strings& checks)>;

  explicit HealingTrigger(Ask ask) : ask_(std::move(ask)) {}

  // Asks for a pass if one is due. If none is, it adds the reasons to the report's plans.
  void consider(Report& report);

 private:
  void follow(const Report& report);

  Ask ask_;
  std::map<std::string, Duration> first_seen_;  // by check
  std::optional<Duration> asked_at_;
  Duration pause_{};
  std::string asked_about_;
  Outcome asked_ = done;
};

}  // namespace ibmedic
