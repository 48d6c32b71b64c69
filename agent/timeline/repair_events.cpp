#include "agent/timeline/repair_events.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// The other entries are of passes that left the node alone.
bool is_ended_repair(const JournalEntry& entry) {
  using enum Ending;
  return entry.ended &&
         contains(std::array{healed, failed, deferred, reboot_required, interrupted}, entry.ending);
}

Event repair_event(const Look& look, const JournalEntry& entry, const Snapshot& snapshot) {
  const Moment& ended = *entry.ended;
  const std::string subject = entry.findings.empty() ? node_subject : entry.findings[0].subject;
  const std::string cause = entry.findings.empty() ? "" : " for " + entry.findings[0].check;
  Event event = event_now(
      look, snapshot, EventKind::repair, subject,
      fmt::format("The repair {}{} ended as {}{}", entry.remedy, cause, name_of(entry.ending),
                  entry.detail.empty() ? "." : ": " + entry.detail));
  event.time = ended.time.wall;
  event.after = std::min(entry.started.time.wall, event.time);
  event.steady = ended.time.steady;
  if (!Moment{snapshot.taken_at, snapshot.system.boot_id.or_empty()}.is_in_boot_of(ended))
    --event.boot;
  // Those who hold the card now may have come after the repair.
  event.workloads.clear();
  return event;
}

}  // namespace

Events follow_repairs(Look& look, const Journal& journal, const Snapshot& snapshot) {
  const auto& entries = journal.entries;
  const auto told = std::find_if(entries.rbegin(), entries.rend(), [&](const JournalEntry& entry) {
    return is_ended_repair(entry) && entry.ended == look.last_repair;
  });
  // If the journal has lost that entry, the times have to tell what is new.
  const WallTime told_until =
      told == entries.rend() && look.last_repair ? look.last_repair->time.wall : WallTime::min();
  Events events;
  for (auto entry = told.base(); entry != entries.end(); ++entry) {
    if (!is_ended_repair(*entry) || entry->ended->time.wall <= told_until) continue;
    events.push_back(repair_event(look, *entry, snapshot));
    look.last_repair = entry->ended;
  }
  return events;
}

}  // namespace ibmedic
