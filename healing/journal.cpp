#include "healing/journal.h"

#include "base/stored.h"

namespace ibmedic {

Duration elapsed(const Moment& from, const Moment& to) {
  const Duration by_wall = std::max(to.time.wall - from.time.wall, 0ms);
  const bool rebooted = from.boot_id != to.boot_id || to.time.steady < from.time.steady;
  return rebooted ? by_wall : to.time.steady - from.time.steady;
}

std::string_view name_of(Ending ending) {
  switch (ending) {
    case Ending::running: return "running";
    case Ending::healed: return "healed";
    case Ending::failed: return "failed";
    case Ending::deferred: return "deferred";
    case Ending::reboot_required: return "reboot_required";
    case Ending::interrupted: return "interrupted";
    case Ending::dry_run: return "dry-run";
    case Ending::reset: return "reset";
  }
  return {};
}

void describe(Fields& fields, Moment& moment) {
  describe(fields, moment.time);
  fields("boot_id", moment.boot_id);
}

void describe(Fields& fields, Block& block) {
  fields.required("reason", block.reason);
  fields("detail", block.detail);
  fields("from_node", block.from_node);
}

void describe(Fields& fields, JournalEntry& entry) {
  fields.required("remedy", entry.remedy);
  fields("attempt", entry.attempt);
  fields.required("result", entry.ending);
  fields("detail", entry.detail);
  fields.required("started", entry.started);
  fields("ended", entry.ended);
  fields("findings", entry.findings);
  fields("command", entry.command);
  fields("closed_gates", entry.blocks);
  fields("driver_before", entry.driver_before);
  fields("driver_after", entry.driver_after);
  fields("ports_before", entry.ports_before);
  fields("exit_code", entry.exit_code);
  fields("output", entry.output);
  fields("process_id", entry.process_id);
  fields("process_start", entry.process_start);
}

void describe(Fields& fields, RemedyRecord& record) {
  fields.required("attempts", record.attempts);
  fields.required("failures_in_a_row", record.failures_in_a_row);
  fields("last_ended", record.last_ended);
  fields("attempts_total", record.attempts_total);
  fields("failures_total", record.failures_total);
  fields("closed_gates", record.blocks);
}

void describe(Fields& fields, Journal& journal) {
  fields("machine", journal.machine);
  fields.required("remedies", journal.remedies);
  fields("reboot_requested", journal.reboot_requested);
  fields.required("entries", journal.entries);
}

// The same hardware with a new system keeps its limits, or a diskless node would lose them at
// every boot.
bool Journal::is_of_other_machine(const Machine& here) const {
  const bool knows_hardware = !machine.hardware.empty() && !here.hardware.empty();
  return knows_hardware ? machine.other_hardware_than(here) : machine.other_system_than(here);
}

RemedyRecord Journal::record_of(const std::string& remedy) const {
  const auto found = remedies.find(remedy);
  return found == remedies.end() ? RemedyRecord() : found->second;
}

const JournalEntry* Journal::unfinished() const {
  return !entries.empty() && entries.back().ending == Ending::running ? &entries.back() : nullptr;
}

bool Journal::awaits_reboot(const Moment& now) const {
  if (!reboot_requested) return false;
  if (now.boot_id.empty() || reboot_requested->boot_id.empty())
    return now.time.steady >= reboot_requested->time.steady;
  return reboot_requested->boot_id == now.boot_id;
}

void Journal::add(JournalEntry entry) {
  if (entries.size() >= entry_limit)
    entries.erase(entries.begin(), entries.end() - (entry_limit - 1));
  entries.push_back(std::move(entry));
}

void Journal::begin_attempt(JournalEntry entry) {
  RemedyRecord& record = remedies[entry.remedy];
  entry.attempt = ++record.attempts;
  entry.ending = Ending::running;
  ++record.attempts_total;
  record.blocks.clear();
  add(std::move(entry));
}

void Journal::end_attempt(Ending ending, std::string detail, const Moment& now) {
  JournalEntry& entry = entries.back();
  entry.ending = ending;
  entry.detail = std::move(detail);
  entry.ended = now;
  RemedyRecord& record = remedies[entry.remedy];
  record.last_ended = now;
  if (ending == Ending::healed) record.failures_in_a_row = 0;
  if (ending == Ending::reboot_required) reboot_requested = now;
  if (ending == Ending::failed || ending == Ending::interrupted) {
    ++record.failures_in_a_row;
    ++record.failures_total;
  }
}

void Journal::reset(const Moment& now) {
  for (auto& [name, record] : remedies) {
    record = {.attempts_total = record.attempts_total, .failures_total = record.failures_total};
  }
  reboot_requested.reset();
  add({.ending = Ending::reset, .detail = "an operator reset the attempt counts", .started = now});
}

std::string to_text(const Journal& journal) {
  return to_document(journal, Journal::format_version);
}

Result<Journal> parse_journal(std::string_view text) {
  auto journal = from_document<Journal>(text, Journal::format_version);
  for (const auto& [name, record] : journal.or_empty().remedies) {
    if (record.attempts < 0 || record.failures_in_a_row < 0) return invalid("a count is negative");
  }
  return journal;
}

}  // namespace ibmedic
