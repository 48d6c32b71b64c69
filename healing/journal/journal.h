#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "healing/gates/gate.h"
#include "healing/gates/memory.h"
#include "model/finding.h"
#include "model/machine.h"
#include "model/moment.h"

namespace ibmedic {

enum class Ending {
  running,
  healed,
  failed,
  deferred,
  reboot_required,
  interrupted,
  blocked,
  dry_run,
  reset
};

constexpr std::array<Ending, 9> every(Ending /*kind*/) {
  using enum Ending;
  return {running, healed, failed, deferred, reboot_required, interrupted, blocked, dry_run, reset};
}
std::string_view name_of(Ending ending);

enum class Step { check, gate, before, remedy, rollback, after, probe };

constexpr std::array<Step, 7> every(Step /*kind*/) {
  using enum Step;
  return {check, gate, before, remedy, rollback, after, probe};
}
std::string_view name_of(Step step);

struct StepRecord {
  Step step = Step::remedy;
  Strings command;
  std::string result;  // empty until it has ended

  bool operator==(const StepRecord&) const = default;
};

// What a repair must leave as it found it.
struct Baseline {
  static constexpr std::size_t mount_limit = 256;

  Strings ports;  // those that were up, by identity
  Strings modules;
  // Only the first network mounts are named, so that an entry stays small. The rest are counted.
  Strings mounts;
  std::uint64_t unnamed_mounts = 0;
  // The checks that were critical before the repair, and so are not held against it.
  Strings critical_checks;

  bool operator==(const Baseline&) const = default;
};

struct JournalEntry {
  std::string remedy;
  int attempt = 0;  // 0 until it counts
  bool disruptive = false;
  Ending ending = Ending::running;
  std::string detail;
  Moment started;
  std::optional<Moment> ended;
  std::vector<Finding> findings;
  Strings command;
  Strings open_gates;
  Blocks blocks;  // what stopped it, or in a dry run would have
  std::string driver_before;
  std::string driver_after;
  Baseline before;
  std::vector<StepRecord> steps;
  std::optional<int> exit_code;  // the hook's
  std::string output;            // can hold tokens: for the operator's terminal only

  // These let another pass take over if this one dies: how the attempt will end, once that is
  // known, and the process of the running step. A verdict of `healed` has still to be verified.
  Ending verdict = Ending::running;
  int process_id = 0;
  std::uint64_t process_start = 0;
  Duration process_deadline{};  // by the steady clock
  // How many after-steps the remedy had when it began, since the config may change meanwhile.
  std::optional<int> after_steps;

  bool operator==(const JournalEntry&) const = default;
};
void describe(Fields& fields, JournalEntry& entry);

// The counts and times that limit a remedy. They are kept apart from the entries, since old entries
// are dropped.
struct RemedyRecord {
  int attempts = 0;  // towards the limit
  int failures_in_a_row = 0;
  // The attempts in a row that were journalled as blocked, as when a gate stayed closed after the
  // before-steps.
  int blocked_in_a_row = 0;
  std::optional<Moment> last_ended;
  std::optional<Moment> healthy_since;
  std::uint64_t attempts_total = 0;
  std::uint64_t failures_total = 0;
  Blocks blocks;  // what the last pass found closed

  void rearm() { *this = {.attempts_total = attempts_total, .failures_total = failures_total}; }
  bool operator==(const RemedyRecord&) const = default;
};
using RemedyRecords = std::map<std::string, RemedyRecord>;

enum class ClaimStage { draining, rebooting, failed, over };

constexpr std::array<ClaimStage, 4> every(ClaimStage /*kind*/) {
  return {ClaimStage::draining, ClaimStage::rebooting, ClaimStage::failed, ClaimStage::over};
}
std::string_view name_of(ClaimStage stage);

// Records that this node may hold a repair slot or a cordon in the cluster. The stage stays
// `draining` while the attempt runs.
struct FleetClaim {
  ClaimStage stage = ClaimStage::draining;
  Moment since;
  bool has_failed = false;  // jobs stay off until a repair succeeds, or a person resets
  bool is_settled = false;  // the cluster knows of this stage
  // What the node is drained for.
  std::string remedy;
  Strings checks;

  void move_to(ClaimStage next) {
    stage = next;
    is_settled = false;
  }
  void call_off() { move_to(has_failed ? ClaimStage::failed : ClaimStage::over); }
  bool operator==(const FleetClaim&) const = default;
};

// A refusal by the cluster, which is remembered for a while so that the cluster is not asked again.
struct FleetRest {
  Moment since;
  Duration length{};
  Block block;

  bool operator==(const FleetRest&) const = default;
};

struct Journal {
  static constexpr int format_version = 1;
  static constexpr std::size_t entry_limit = 100;
  static constexpr std::size_t output_limit = 4096;
  static constexpr std::size_t finding_limit = 16;  // in one entry, besides each check's first

  Machine machine;
  RemedyRecords remedies;
  // What the node had before a disruptive repair that has not succeeded. The next attempt must
  // bring all of that back.
  std::optional<Baseline> unmet;
  // The attempt that asked for a reboot, until it is verified after one.
  std::optional<JournalEntry> needs_reboot;
  bool reboot_signalled = false;
  std::optional<FleetClaim> claim;
  std::optional<FleetRest> fleet_rest;
  GateMemory gate_memory;
  std::vector<JournalEntry> entries;  // oldest first

  bool is_of_other_machine(const Machine& here) const { return machine.is_other_than(here); }
  const RemedyRecord& record_of(const std::string& remedy) const;
  const JournalEntry* unfinished() const;
  bool awaits_reboot(const Moment& now) const;

  void add(JournalEntry entry);
  // These two work on the last entry, which add() made with the ending `running`. An attempt is
  // counted once: when its hook is about to start, or when it fails before that. One that
  // ends as `blocked` is given back. With `leaves_harm`, the node is kept out of service whatever
  // the ending is.
  void count_attempt();
  void end_attempt(Ending ending, std::string detail, const Moment& now, bool leaves_harm = false);

  // Makes the attempt that asked for a reboot the last entry again, to be verified and ended.
  void reopen_after_reboot(const Moment& now);

  void reset(const Moment& now);

  bool operator==(const Journal&) const = default;
};

void describe(Fields& fields, Journal& journal);
std::string to_text(const Journal& journal);
Result<Journal> parse_journal(std::string_view text);

}  // namespace ibmedic
