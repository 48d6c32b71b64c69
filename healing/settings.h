#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

enum class HealingMode { off, dry_run, enforce };

constexpr std::array<HealingMode, 3> every(HealingMode /*kind*/) {
  return {HealingMode::off, HealingMode::dry_run, HealingMode::enforce};
}

constexpr std::string_view name_of(HealingMode mode) {
  switch (mode) {
    case HealingMode::off: return "off";
    case HealingMode::dry_run: return "dry-run";
    case HealingMode::enforce: return "enforce";
  }
  return {};
}

struct Remedy {
  std::string name;
  Strings checks;
  Strings command;
  Duration timeout = 45min;
  bool disruptive = true;
};

struct HealingSettings {
  HealingMode mode = HealingMode::dry_run;
  Duration hold = 5min;
  Duration cooldown = 30min;
  bool standalone = false;
  int max_attempts = 3;
  Duration verify_timeout = 5min;
  std::vector<Remedy> remedies;

  bool has_work() const { return mode != HealingMode::off && !remedies.empty(); }
};

}  // namespace ibmedic
