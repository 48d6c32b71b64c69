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
  const Strings& environment;  // what does not come from the snapshot
};

Command hook_command(const HookBrief& brief, Step step, const Strings& arguments, Duration timeout);

// "exited with 3", "timed out after 1m".
std::string result_text(const Completion& completion);

// The lines that a shipped hook begins with `prefix`, without it. Those are its own words, which
// hold no token.
Strings shipped_lines(const Completion& completion, std::string_view prefix);

}  // namespace ibmedic
