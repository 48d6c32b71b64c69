#pragma once

#include <string>

#include "healing/policy/policy.h"
#include "host/process/process.h"
#include "model/snapshot.h"

// The interface between ibmedic and the programs of a remedy.
namespace ibmedic {

constexpr int hook_try_later = 75;
constexpr int hook_needs_reboot = 194;

// What every program of one attempt is told.
struct HookBrief {
  std::string remedy;
  int attempt = 0;
  std::size_t before_steps = 0;
  const std::vector<Finding>& findings;
  const Snapshot& snapshot;
  // Further variables, as NAME=value, that do not come from the snapshot.
  const Strings& environment;
};

Command hook_command(const HookBrief& brief, Step step, const Strings& arguments, Duration timeout);

// Says how a command ended, such as "exited with 3" or "timed out after 1m".
std::string result_text(const Completion& completion);

// Returns the text of the output lines that begin with "ibmedic <prefix>: ". A shipped hook writes
// only its own words there, so they hold no token and are safe to show.
Strings shipped_lines(const Completion& completion, std::string_view prefix);

}  // namespace ibmedic
