#include "healing/journal/journal.h"

#include "base/stored.h"

namespace ibmedic {
namespace {

// The count stops at a value that can still be read back, or the journal would become unreadable.
int count_up(int& count) { return count = std::min(count + 1, 1 << 30); }

// Nothing is judged against an entry once another follows it, so a few names are enough there.
void shorten(Baseline& baseline) {
  constexpr std::size_t kept = 16;
  if (baseline.mounts.size() <= kept) return;
  baseline.unnamed_mounts += baseline.mounts.size() - kept;
  baseline.mounts.resize(kept);
}

// Verification needs one finding of each check.
void shorten(std::vector<Finding>& findings) {
  Strings checks;
  std::size_t repeats = 0;
  std::erase_if(findings, [&](const Finding& finding) {
    if (contains(checks, finding.check)) return ++repeats > Journal::finding_limit;
    checks.push_back(finding.check);
    return false;
  });
}

}  // namespace

std::string_view name_of(Step step) {
  constexpr std::string_view names[] = {"check",    "gate",  "before", "remedy",
                                        "rollback", "after", "probe"};
  return names[static_cast<int>(step)];
}

std::string_view name_of(Ending ending) {
  switch (ending) {
    case Ending::running: return "running";
    case Ending::healed: return "healed";
    case Ending::failed: return "failed";
    case Ending::deferred: return "deferred";
    case Ending::reboot_required: return "reboot_required";
    case Ending::interrupted: return "interrupted";
    case Ending::blocked: return "blocked";
    case Ending::dry_run: return "dry-run";
    case Ending::reset: return "reset";
  }
  return {};
}

std::string_view name_of(ClaimStage stage) {
  constexpr std::string_view names[] = {"draining", "rebooting", "failed", "over"};
  return names[static_cast<int>(stage)];
}

void describe(Fields& fields, StepRecord& record) {
  fields.required("step", record.step);
  fields("command", record.command);
  fields("result", record.result);
}

void describe(Fields& fields, Baseline& baseline) {
  fields("ports", baseline.ports);
  fields("modules", baseline.modules);
  fields("mounts", baseline.mounts);
  fields("unnamed_mounts", baseline.unnamed_mounts);
  fields("critical_checks", baseline.critical_checks);
}

void describe(Fields& fields, JournalEntry& entry) {
  fields.required("remedy", entry.remedy);
  fields("attempt", entry.attempt);
  fields("disruptive", entry.disruptive);
  fields.required("result", entry.ending);
  fields("detail", entry.detail);
  fields.required("started", entry.started);
  fields("ended", entry.ended);
  fields("findings", entry.findings);
  fields("command", entry.command);
  fields("open_gates", entry.open_gates);
  fields("closed_gates", entry.blocks);
  fields("driver_before", entry.driver_before);
  fields("driver_after", entry.driver_after);
  fields("before", entry.before);
  fields("steps", entry.steps);
  fields("exit_code", entry.exit_code);
  fields("output", entry.output);
  fields("verdict", entry.verdict);
  fields("process_id", entry.process_id);
  fields("process_start", entry.process_start);
  fields("process_deadline", entry.process_deadline);
  fields("after_steps", entry.after_steps);
}

void describe(Fields& fields, RemedyRecord& record) {
  fields.required("attempts", record.attempts);
  fields.required("failures_in_a_row", record.failures_in_a_row);
  fields("blocked_in_a_row", record.blocked_in_a_row);
  fields("last_ended", record.last_ended);
  fields("healthy_since", record.healthy_since);
  fields("attempts_total", record.attempts_total);
  fields("failures_total", record.failures_total);
  fields("closed_gates", record.blocks);
}

void describe(Fields& fields, FleetClaim& claim) {
  fields.required("stage", claim.stage);
  fields("since", claim.since);
  fields("has_failed", claim.has_failed);
  fields("is_settled", claim.is_settled);
  fields("remedy", claim.remedy);
  fields("checks", claim.checks);
}

void describe(Fields& fields, FleetRest& rest) {
  fields("since", rest.since);
  fields("length", rest.length);
  fields("block", rest.block);
}

void describe(Fields& fields, Journal& journal) {
  fields("machine", journal.machine);
  fields.required("remedies", journal.remedies);
  fields("unmet", journal.unmet);
  fields("needs_reboot", journal.needs_reboot);
  fields("reboot_signalled", journal.reboot_signalled);
  fields("claim", journal.claim);
  fields("fleet_rest", journal.fleet_rest);
  fields("gate_memory", journal.gate_memory);
  fields.required("entries", journal.entries);
}

const RemedyRecord& Journal::record_of(const std::string& remedy) const {
  static const RemedyRecord none;
  const auto found = remedies.find(remedy);
  return found == remedies.end() ? none : found->second;
}

const JournalEntry* Journal::unfinished() const {
  return !entries.empty() && entries.back().ending == Ending::running ? &entries.back() : nullptr;
}

bool Journal::awaits_reboot(const Moment& now) const {
  return needs_reboot && now.is_in_boot_of(needs_reboot->ended.value_or(now));
}

void Journal::add(JournalEntry entry) {
  if (entries.size() >= entry_limit)
    entries.erase(entries.begin(), entries.end() - (entry_limit - 1));
  if (!entries.empty()) shorten(entries.back().before);
  shorten(entry.findings);
  entries.push_back(std::move(entry));
}

void Journal::count_attempt() {
  JournalEntry& entry = entries.back();
  if (entry.attempt > 0) return;
  RemedyRecord& record = remedies[entry.remedy];
  entry.attempt = count_up(record.attempts);
  ++record.attempts_total;
  record.healthy_since.reset();
  record.blocks.clear();
}

void Journal::end_attempt(Ending ending, std::string detail, const Moment& now, bool leaves_harm) {
  if (ending != Ending::blocked) count_attempt();
  JournalEntry& entry = entries.back();
  entry.ending = entry.verdict = ending;
  entry.detail = std::move(detail);
  entry.ended = now;
  entry.process_id = 0;
  RemedyRecord& record = remedies[entry.remedy];
  if (ending == Ending::blocked && std::exchange(entry.attempt, 0) > 0)
    record.attempts = std::max(record.attempts - 1, 0);
  record.last_ended = now;
  record.blocked_in_a_row = ending == Ending::blocked ? count_up(record.blocked_in_a_row) : 0;
  if (ending == Ending::healed) {
    record.failures_in_a_row = 0;
    record.healthy_since = now;
  }
  if (ending == Ending::failed || ending == Ending::interrupted) {
    count_up(record.failures_in_a_row);
    ++record.failures_total;
  }
  if (ending == Ending::reboot_required && !needs_reboot) needs_reboot = entry;
  if (entry.disruptive && (ending != Ending::blocked || leaves_harm))
    unmet = ending == Ending::healed ? std::nullopt : std::optional(entry.before);
  if (!entry.disruptive || !claim) return;
  if (ending == Ending::healed || ending == Ending::failed || ending == Ending::interrupted)
    claim->has_failed = ending != Ending::healed;
  claim->has_failed |= leaves_harm;
  if (ending == Ending::reboot_required) {
    claim->move_to(ClaimStage::rebooting);
  } else {
    claim->call_off();
  }
}

void Journal::reopen_after_reboot(const Moment& now) {
  const JournalEntry earlier = *std::exchange(needs_reboot, std::nullopt);
  add({.remedy = earlier.remedy,
       .attempt = earlier.attempt,
       .disruptive = earlier.disruptive,
       .detail = "the node has been rebooted",
       .started = now,
       .findings = earlier.findings,
       .driver_before = earlier.driver_before,
       .before = earlier.before,
       .verdict = Ending::healed,
       .after_steps = 0});
}

void Journal::reset(const Moment& now) {
  for (auto& [name, record] : remedies) record.rearm();
  unmet.reset();
  needs_reboot.reset();
  fleet_rest.reset();
  // The cluster may have a mark that this journal never knew of, and a reset removes that too.
  claim = {.stage = ClaimStage::over, .since = now};
  add({.ending = Ending::reset, .detail = "an operator reset the attempt counts", .started = now});
}

std::string to_text(const Journal& journal) {
  return to_document(journal, Journal::format_version);
}

}  // namespace ibmedic
