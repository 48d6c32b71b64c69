#include "healing/journal/store.h"

#include "host/host.h"
#include "host/rdma/access.h"

namespace ibmedic {
namespace {

constexpr std::size_t journal_limit = 16 * mebibyte;
constexpr std::size_t log_limit = mebibyte;
constexpr std::size_t room_needed = 4 * mebibyte;

}  // namespace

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
  const auto text = read_own_file(journal_path(), journal_limit);
  if (text.absent()) return Journal();
  if (!text) return text.error();
  auto journal = parse_journal(*text);
  if (!journal) return journal.error().within(journal_path());
  return journal;
}

Outcome HealingStore::save(const Journal& journal) const {
  return replace_file(journal_path(), to_text(journal), Audience::owner, Durability::on_disk);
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
  std::string kept = journal_path() + ".set-aside-" + std::to_string(now.time_since_epoch() / 1s);
  if (const Outcome moved = rename_file(journal_path(), kept); !moved) return moved.error();
  return kept;
}

Outcome HealingStore::set_paused(bool paused) const {
  if (!paused) return remove_file(pause_path());
  if (Outcome made = make_directories(directory_); !made) return made;
  return replace_file(pause_path(), "{\"version\": 1}\n", Audience::everyone, Durability::on_disk);
}

bool HealingStore::is_paused() const { return file_stamp(pause_path()) != 0; }

}  // namespace ibmedic
