#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/stored.h"
#include "host/own_files.h"
#include "host/state_writer.h"

// Every file that the program keeps is loaded, migrated, written and set aside here. A new one
// needs a struct with a `format_version` and a describe() (see base/stored.h), and a StateFormat.
namespace ibmedic {

// Turns a document of one format version into one of the next. A new field needs none.
using Migration = Result<Json> (*)(const Json& document);

// Parses a document and brings it up to `version`.
Result<Json> open_and_migrate(std::string_view text, int version,
                              const std::vector<Migration>& migrations);

// Renames the file to its name with `suffix`, and a number if that is taken. Returns the new name.
Result<std::string> rename_without_overwriting(const std::string& path, const std::string& suffix);

template <class T>
struct StateFormat {
  std::size_t size_limit = 0;
  Audience audience = Audience::everyone;
  Durability durability = Durability::cached;
  std::vector<Migration> migrations;  // the first is from version 1 to version 2
  Outcome (*validate)(const T& value) = nullptr;

  // A damaged document has Cause::invalid, and one from a newer release has Cause::failed.
  Result<T> decode(std::string_view text) const {
    const auto document = open_and_migrate(text, T::format_version, migrations);
    if (!document) return document.error();
    T value;
    Outcome outcome = stored::read(*document, value);
    if (outcome && validate != nullptr) outcome = validate(value);
    if (!outcome) return outcome.error();
    return value;
  }

  // Refuses a value that could not be loaded again. Reading it back is most of the work, and is
  // left out where the document has the outline that is `proven`.
  Result<std::string> encode(const T& value, std::optional<std::uint64_t>* proven = nullptr) const {
    auto [text, outline] = stored::document_of(value, T::format_version);
    if (text.size() > size_limit)
      return failure("it would be over its limit of " + count_of(size_limit, "byte"));
    if (proven != nullptr && *proven == outline && validate == nullptr) return std::move(text);
    if (const auto again = decode(text); !again)
      return failure("it could not be read back: " + again.error().message);
    if (proven != nullptr) *proven = outline;
    return std::move(text);
  }
};

// One stored file. It takes no lock, since only the caller knows which loads and saves belong
// together.
template <class T>
class StateFile {
 public:
  StateFile(std::string path, StateFormat<T> format)
      : path_(std::move(path)), format_(std::move(format)) {}

  const std::string& path() const { return path_; }
  // Whether another process has written the file since the last load() or save().
  bool has_changed() const { return file_stamp(path_) != stamp_; }

  // The result is absent when there is no file, and has Cause::invalid when the file is damaged.
  Result<T> load() {
    stamp_ = file_stamp(path_);
    auto value = read_own_file(path_, format_.size_limit).then([&](const std::string& text) {
      auto decoded = format_.decode(text);
      return decoded ? std::move(decoded) : Result<T>(decoded.error().within(path_));
    });
    obstacle_.reset();
    if (value.failed() && value.error().cause != Cause::invalid) obstacle_ = value.error();
    is_unread_ = is_late(value);
    if (is_unread_) stamp_ = no_files_stamp;
    return value;
  }

  // Replaces a damaged file, but never one that is from a newer release or cannot be read.
  Outcome save(const T& value) {
    // After a load that was late, the value lacks what the file holds.
    if (!is_unread_ && has_changed()) load();
    is_unread_ = false;
    if (obstacle_) return saved_ = *obstacle_;
    const auto text = format_.encode(value, &proven_outline_);
    if (!text) return saved_ = text.error().within("cannot write " + path_);
    saved_ = replace_file(path_, *text, format_.audience, format_.durability);
    is_queued_ = is_late(saved_);
    if (saved_) stamp_ = file_stamp(path_);
    return saved_;
  }

  // Whether a save() was late, and has not been seen to end.
  bool is_queued() const { return is_queued_; }
  // What has become of the last save().
  const Outcome& follow_save() {
    if (is_queued_) saved_ = outcome_of_late_write(path_);
    is_queued_ = is_queued_ && is_late(saved_);
    return saved_;
  }

  // Keeps the file under another name, which is returned. Nothing set aside before is replaced.
  Result<std::string> set_aside(const std::string& suffix = "") const {
    return rename_without_overwriting(path_, ".set-aside" + suffix);
  }

  Outcome remove() const { return remove_file(path_); }

 private:
  static constexpr std::uint64_t no_files_stamp = 2;  // real ones are odd

  std::string path_;
  StateFormat<T> format_;
  std::uint64_t stamp_ = 0;
  std::optional<std::uint64_t> proven_outline_;
  std::optional<Error> obstacle_;  // why the file that was last seen must not be replaced
  bool is_unread_ = false;
  bool is_queued_ = false;
  Outcome saved_ = done;
};

}  // namespace ibmedic
