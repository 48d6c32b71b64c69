#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "model/finding.h"
#include "model/machine.h"

namespace ibmedic {

// A time that can be compared across restarts and reboots.
struct Moment {
  Instant time;
  std::string boot_id;
};

// Never more than has really passed: within one boot, a wall clock that jumps ahead is not
// believed.
Duration elapsed(const Moment& from, const Moment& to);

// A closed gate. The reason is one word of a fixed set, fit for a label.
struct Block {
  std::string reason;
  std::string detail;
  // Only a pass can tell whether it is still closed: the journal and the clock do not decide it.
  bool from_node = false;

  bool operator==(const Block&) const = default;
};
void describe(Fields& fields, Block& block);

enum class Ending {
  running,
  healed,
  failed,
  deferred,
  reboot_required,
  interrupted,
  dry_run,
  reset
};

constexpr std::array<Ending, 8> every(Ending /*kind*/) {
  return {Ending::running,         Ending::healed,      Ending::failed,  Ending::deferred,
          Ending::reboot_required, Ending::interrupted, Ending::dry_run, Ending::reset};
}
std::string_view name_of(Ending ending);

struct JournalEntry {
  std::string remedy;
  int attempt = 0;
  Ending ending = Ending::running;
  std::string detail;
  Moment started;
  std::optional<Moment> ended;
  std::vector<Finding> findings;
  Strings command;
  std::vector<Block> blocks;  // in a dry run, what would have stopped it
  std::string driver_before;
  std::string driver_after;
  Strings ports_before;  // those that were up, by identity
  std::optional<int> exit_code;
  std::string output;  // can hold tokens: for the operator's terminal only
  int process_id = 0;
  std::uint64_t process_start = 0;
};
void describe(Fields& fields, JournalEntry& entry);

// What limits a remedy. It is kept apart from the entries, since old ones are dropped.
struct RemedyRecord {
  int attempts = 0;  // towards the limit
  int failures_in_a_row = 0;
  std::optional<Moment> last_ended;
  std::uint64_t attempts_total = 0;
  std::uint64_t failures_total = 0;
  std::vector<Block> blocks;  // what the last pass found closed
};

struct Journal {
  static constexpr int format_version = 1;
  static constexpr std::size_t entry_limit = 100;
  static constexpr std::size_t output_limit = 4096;

  Machine machine;
  std::map<std::string, RemedyRecord> remedies;
  // The attempt that asked for a reboot. The request stands until the boot id changes.
  std::optional<Moment> reboot_requested;
  std::vector<JournalEntry> entries;  // oldest first

  bool is_of_other_machine(const Machine& here) const;
  RemedyRecord record_of(const std::string& remedy) const;
  const JournalEntry* unfinished() const;
  bool awaits_reboot(const Moment& now) const;

  void add(JournalEntry entry);
  // Counts the attempt at once, so that no crash can lose it.
  void begin_attempt(JournalEntry entry);
  // Ends the last entry, which begin_attempt() made.
  void end_attempt(Ending ending, std::string detail, const Moment& now);
  void reset(const Moment& now);
};

std::string to_text(const Journal& journal);
Result<Journal> parse_journal(std::string_view text);

}  // namespace ibmedic
