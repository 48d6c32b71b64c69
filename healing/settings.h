#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "healing/policy/maintenance_window.h"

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

// A risk that the operator has accepted.
enum class Risk { default_route, network_mount, volatile_state, extension_over_working_driver };

constexpr std::array<Risk, 4> every(Risk /*kind*/) {
  using enum Risk;
  return {default_route, network_mount, volatile_state, extension_over_working_driver};
}

constexpr std::string_view name_of(Risk risk) {
  switch (risk) {
    case Risk::default_route: return "default_route";
    case Risk::network_mount: return "network_mount";
    case Risk::volatile_state: return "volatile_state";
    case Risk::extension_over_working_driver: return "extension_over_working_driver";
  }
  return {};
}

using Commands = std::vector<Strings>;

struct Remedy {
  std::string name;
  Strings checks;
  // A remedy has either a command of the operator's, or in `use` the name of a shipped hook.
  // command_of() gives what is run.
  Strings command;
  std::string use;
  Strings arguments;
  Duration timeout = 45min;
  bool disruptive = true;

  Commands gates;
  Commands before;
  Commands after;
  Commands rollback;
  bool probe = false;
};

struct HealingSettings {
  HealingMode mode = HealingMode::dry_run;
  Duration hold = 5min;
  Duration cooldown = 30min;
  bool standalone = false;
  int max_attempts = 3;
  Duration rearm_after = 7 * 24h;
  Duration boot_grace = 10min;
  std::vector<Window> maintenance_windows;
  Strings ignore_processes;
  std::vector<Risk> allow;
  Commands gates;
  Duration step_timeout = 10min;
  Duration verify_timeout = 5min;
  std::string reboot_sentinel = "/var/run/reboot-required";
  std::string hooks_directory;
  std::vector<Remedy> remedies;

  // These are no config keys. They are derived from the rest of the config, and from the flags.
  bool has_coordinator = false;
  bool runs_on_node = false;  // this process is in a container, and its hooks are not
  Strings own_hook_command;   // on Windows, where the shipped hooks are part of the program

  bool has_work() const { return mode != HealingMode::off && !remedies.empty(); }
  bool repairs_are_on() const { return mode == HealingMode::enforce && !remedies.empty(); }
  bool allows(Risk risk) const { return contains(allow, risk); }

  const Remedy* find_remedy(std::string_view name) const {
    const auto found = std::find_if(remedies.begin(), remedies.end(),
                                    [&](const Remedy& remedy) { return remedy.name == name; });
    return found == remedies.end() ? nullptr : &*found;
  }

  Strings command_of(const Remedy& remedy) const {
    Strings words = remedy.use.empty() ? remedy.command : own_hook_command;
    if (!remedy.use.empty())
      words.push_back(words.empty() ? hooks_directory + "/" + remedy.use : remedy.use);
    words.insert(words.end(), remedy.arguments.begin(), remedy.arguments.end());
    return words;
  }
};

}  // namespace ibmedic
