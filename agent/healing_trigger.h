#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/report.h"
#include "cluster/client.h"

namespace ibmedic {

// Decides when `serve` asks for a healing pass. The pass checks every gate again for itself.
class HealingTrigger {
 public:
  // Starts a pass for the findings of these checks alone.
  using Ask = std::function<Outcome(const Strings& checks)>;

  explicit HealingTrigger(Ask ask, Jitter jitter = jittered)
      : ask_(std::move(ask)), jitter_(std::move(jitter)) {}

  // Asks for a pass if one is due. If none can be started, it says so in the report's plans.
  void consider(Report& report);

 private:
  Ask ask_;
  Jitter jitter_;
  std::optional<Duration> asked_at_;
  Duration pause_{};
  std::string asked_about_;
  Outcome asked_ = done;
};

}  // namespace ibmedic
