#include "healing/journal/store.h"

#include "host/host.h"
#include "host/rdma/access.h"
#include "host/state_file.h"

namespace ibmedic {
namespace {

constexpr std::size_t log_limit = mebibyte;
constexpr std::size_t room_needed = 4 * mebibyte;

Outcome validate_journal(const Journal& journal) {
  for (const auto& [name, record] : journal.remedies) {
    if (std::min({record.attempts, record.failures_in_a_row, record.blocked_in_a_row}) < 0)
      return invalid("a count is negative");
  }
  return done;
}

StateFormat<Journal> journal_format() {
  return {.size_limit = 16 * mebibyte,
          .audience = Audience::owner,
          .durability = Durability::on_disk,
          .validate = validate_journal};
}

// Healing is paused while this file exists, whatever it holds.
struct PauseMarker {
  static constexpr int format_version = 1;
};
void describe(Fields& /*fields*/, PauseMarker& /*marker*/) {}

}  // namespace

Result<Journal> parse_journal(std::string_view text) { return journal_format().decode(text); }

Result<std::unique_ptr<FileLock>> HealingStore::lock(Duration patience) const {
  if (const Outcome made = make_directories(directory_); !made) return made.error();
  auto held = lock_file(lock_path(), patience);
  if (!held) return held;
  remove_leftovers(journal_path());
  remove_leftovers(log_path());
  return held;
}

bool HealingStore::is_pass_running() const { return is_locked(lock_path()).is(true); }

Result<std::unique_ptr<FileLock>> HealingStore::keep_collectors_off_rdma() const {
  return RdmaAccess(directory_).exclude_all(30s);
}

Result<Journal> HealingStore::load() const {
  auto journal = StateFile(journal_path(), journal_format()).load();
  if (journal.absent()) return Journal();
  return journal;
}

Outcome HealingStore::save(const Journal& journal) const {
  return StateFile(journal_path(), journal_format()).save(journal);
}

Outcome HealingStore::check_room() const {
  const auto room = writable_bytes(directory_);
  if (room.failed()) return room.error();
  if (room.value_or(room_needed) >= room_needed) return done;
  return failure(directory_ + " is full or read-only: the journal needs 4 MiB there");
}

std::string HealingStore::load_log() const {
  return read_own_file(log_path(), log_limit).or_empty();
}

void HealingStore::save_log(std::string_view text) const {
  text.remove_prefix(text.size() - std::min(text.size(), log_limit));
  replace_file(log_path(), text, Audience::owner, Durability::cached);
}

std::uint64_t HealingStore::stamp() const { return file_stamp(journal_path()); }

Result<std::string> HealingStore::set_aside(WallTime now) const {
  return StateFile(journal_path(), journal_format())
      .set_aside("-" + std::to_string(now.time_since_epoch() / 1s));
}

Outcome HealingStore::set_paused(bool paused) const {
  StateFile<PauseMarker> file(pause_path(),
                              {.size_limit = attribute_limit, .durability = Durability::on_disk});
  if (!paused) return file.remove();
  if (is_paused()) return done;
  if (Outcome made = make_directories(directory_); !made) return made;
  return file.save({});
}

bool HealingStore::is_paused() const { return file_stamp(pause_path()) != 0; }

}  // namespace ibmedic
