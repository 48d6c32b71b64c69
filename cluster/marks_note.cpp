#include "cluster/marks_note.h"

#include <mutex>

#include "host/host.h"
#include "host/state_file.h"

namespace ibmedic {

void describe(Fields& fields, MarksNote& note) {
  fields("node", note.node);
  fields("at", note.at);
  fields("is_unmarked", note.is_unmarked);
  fields("was_refused", note.was_refused);
}

namespace {

// The holder may be waiting for a scheduler that takes a minute to answer.
constexpr Duration marks_lock_patience = 2min;

class MarksFiles : public MarksStore {
 public:
  explicit MarksFiles(std::string directory)
      : directory_(std::move(directory)),
        file_(directory_ + "/marks.json", {.size_limit = attribute_limit}) {}

  Result<std::unique_ptr<FileLock>> lock() override {
    make_directories(directory_);
    auto held = lock_file(directory_ + "/marks.lock", marks_lock_patience);
    if (held || held.error().cause == Cause::timed_out) return held;
    return std::unique_ptr<FileLock>();
  }

  MarksNote load() override {
    const std::lock_guard guard(mutex_);
    if (file_stamp(released_marker()) != 0) return {};
    if (file_.has_changed()) {
      const bool is_writable = writable_bytes(directory_).value_or(0) > 0;
      note_ = file_.load().or_empty();
      note_.is_unmarked &= is_writable;
    }
    return note_;
  }

  // A note that cannot be stored serves this process all the same.
  void save(const MarksNote& note) override {
    const std::lock_guard guard(mutex_);
    note_ = note;
    if (!file_.save(note)) file_.remove();
    remove_file(released_marker());
  }

  void forget() override {
    const std::lock_guard guard(mutex_);
    note_ = {};
    file_.remove();
  }

 private:
  // Release 0.1.0 kept this file while it had drained the node for a fault.
  std::string released_marker() const { return directory_ + "/slurm-drain.json"; }

  const std::string directory_;
  std::mutex mutex_;
  StateFile<MarksNote> file_;
  MarksNote note_;
};

}  // namespace

std::unique_ptr<MarksStore> open_marks_store(const std::string& state_directory) {
  return std::make_unique<MarksFiles>(state_directory);
}

}  // namespace ibmedic
