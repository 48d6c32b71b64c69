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

class HealingFiles : public HealingStore {
 public:
  explicit HealingFiles(std::string directory) : directory_(std::move(directory)) {}

  const std::string& directory() const override { return directory_; }

  Result<std::unique_ptr<FileLock>> lock(Duration patience) const override {
    if (const Outcome made = make_directories(directory_); !made) return made.error();
    auto held = lock_file(lock_path(), patience);
    if (!held) return held;
    remove_leftovers(journal_path());
    remove_leftovers(log_path());
    return held;
  }

  bool is_pass_running() const override { return is_locked(lock_path()).is(true); }
  std::string step_lock_path() const override { return directory_ + "/step.lock"; }

  Result<bool> is_in_use() const override {
    Result<bool> has_pass = is_lock_in_use(lock_path());
    return has_pass.is(false) ? is_lock_in_use(step_lock_path()) : has_pass;
  }

  Result<std::unique_ptr<FileLock>> keep_collectors_off_rdma() const override {
    return RdmaAccess(directory_).exclude_all(30s);
  }

  Result<Journal> load() const override {
    auto journal = StateFile(journal_path(), journal_format()).load();
    if (journal.absent()) return Journal();
    return journal;
  }

  // A pass whose directory has been removed still knows what it has done, and writes that back.
  Outcome save(const Journal& journal) const override {
    if (Outcome made = make_directories(directory_); !made) return made;
    return StateFile(journal_path(), journal_format()).save(journal);
  }

  Outcome check_room() const override {
    const auto room = writable_bytes(directory_);
    if (room.failed()) return room.error();
    if (room.value_or(room_needed) >= room_needed) return done;
    return failure(directory_ + " is full or read-only: the journal needs 4 MiB there");
  }

  std::uint64_t stamp() const override { return file_stamp(journal_path()); }

  Result<std::string> set_aside(WallTime now) const override {
    return StateFile(journal_path(), journal_format())
        .set_aside("-" + std::to_string(now.time_since_epoch() / 1s));
  }

  std::string load_log() const override { return read_own_file(log_path(), log_limit).or_empty(); }

  void save_log(std::string_view text) const override {
    text.remove_prefix(text.size() - std::min(text.size(), log_limit));
    replace_file(log_path(), text, Audience::owner, Durability::cached);
  }

  Outcome set_paused(bool paused) const override {
    StateFile<PauseMarker> file(pause_path(),
                                {.size_limit = attribute_limit, .durability = Durability::on_disk});
    if (!paused) return file.remove();
    if (file_stamp(pause_path()) != 0) return done;
    if (Outcome made = make_directories(directory_); !made) return made;
    return file.save({});
  }

  // A stamp is zero after any error, and only a read tells a missing file from a failing disk.
  Result<bool> is_paused() const override {
    if (file_stamp(pause_path()) != 0) return true;
    const auto marker = read_own_file(pause_path(), attribute_limit);
    if (marker.failed()) return marker.error();
    return static_cast<bool>(marker);
  }

 private:
  std::string journal_path() const { return directory_ + "/journal.json"; }
  std::string lock_path() const { return directory_ + "/heal.lock"; }
  std::string log_path() const { return directory_ + "/hook.log"; }
  std::string pause_path() const { return directory_ + "/paused.json"; }

  std::string directory_;
};

}  // namespace

Result<Journal> parse_journal(std::string_view text) { return journal_format().decode(text); }

std::unique_ptr<HealingStore> open_healing_store(std::string directory) {
  return std::make_unique<HealingFiles>(std::move(directory));
}

}  // namespace ibmedic
