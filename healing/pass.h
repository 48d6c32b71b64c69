#pragma once

#include <functional>
#include <string>

#include "healing/coordinator.h"
#include "healing/journal/store.h"
#include "healing/settings.h"
#include "healing/system.h"
#include "healing/verify.h"
#include "host/host.h"

namespace ibmedic {

struct PassContext {
  const HealingSettings& settings;
  const HealingStore& store;
  Host& host;
  System& system;
  Coordinator* coordinator;  // null on a node that stands alone
  std::string rootfs;
  std::string config_file;
  Strings environment;  // for every hook, as NAME=value
  Strings probe_command;
  std::optional<Strings> only_checks;    // unset: every finding counts
  std::function<Observation()> observe;  // reads everything afresh
  std::function<Reading<std::vector<Extension>>()> read_every_extension;
  std::function<void(const std::string&)> say;
  // Takes the messages that are the same in every pass while nothing changes.
  std::function<void(const std::string&)> say_routine;
};

// The numbers are the exit codes of `ibmedic heal`.
enum class PassResult { fine = 0, waiting = 1, failed = 2 };

// The only code that repairs. Under the lock it looks at the node, checks the gates, journals its
// intent, runs at most one hook, and looks again.
PassResult run_pass(const PassContext& context);

// Gives every remedy its attempts back. Returns what to tell the operator.
Result<std::string> reset_healing(const HealingStore& store, System& system, const Instant& now);

Moment moment_of(const Snapshot& snapshot);
// Whether a step of the journal's last attempt is still running.
bool is_step_running(const Journal& journal, System& system);
// Whether another process runs a pass or a step. It is true if that cannot be told.
bool is_repair_at_work(const HealingStore& store, const Journal& journal, System& system);
// Whether a repair of this node has asked for a reboot that is still to come.
bool awaits_reboot(const Journal& journal, const Snapshot& snapshot);
std::string blocked_text(const Remedy& remedy, const Block& block);

}  // namespace ibmedic
