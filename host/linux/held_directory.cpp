#include "host/linux/held_directory.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <optional>
#include <tuple>
#include <vector>

#include "base/lasting_name.h"
#include "host/linux/descriptor.h"
#include "host/nested_directory.h"

namespace ibmedic {
namespace {

// The kernel keeps a page for each open sysfs file that has been read, and charges it to the
// container. This many take 35 MiB. A directory has no such page.
constexpr long most_files_held = 8192;

// How many files and directories may stay open. Any further file is opened for each read, so that
// the rest of the open-file limit is left for connections.
long holding_budget() {
  static const long budget = [] {
    constexpr rlim_t reserved = 256;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    // A preloaded library may reserve high descriptor numbers. The fabric simulator's library takes
    // every number from 1024 on to be its own.
    const rlim_t usable =
        std::min<rlim_t>(limit.rlim_cur, std::getenv("LD_PRELOAD") != nullptr ? 1024 : 16384);
    return static_cast<long>(usable) - static_cast<long>(reserved);
  }();
  return budget;
}

std::atomic<long> descriptors_held{0};
std::atomic<long> files_held{0};

bool take_one(std::atomic<long>& taken, long most) {
  if (++taken <= most) return true;
  --taken;
  return false;
}

bool may_hold_descriptor() { return take_one(descriptors_held, holding_budget()); }

bool may_hold_file() {
  if (!take_one(files_held, most_files_held)) return false;
  if (may_hold_descriptor()) return true;
  --files_held;
  return false;
}

void give_back(long files, long directories) {
  files_held -= files;
  descriptors_held -= files + directories;
}

// Tells whether a directory's entries can have changed, without listing it.
using Stamp = std::tuple<dev_t, ino_t, time_t, long>;

Stamp stamp_of(const struct stat& status) {
  return {status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// A second change within the same clock tick leaves the modification time as it was. So a stamp
// shows that nothing has changed only if it was already some ticks old when it was taken.
bool is_settled(const timespec& changed) {
  const WallTime time{std::chrono::seconds(changed.tv_sec) + Duration(changed.tv_nsec / 1'000'000)};
  return std::chrono::abs(system_now().wall - time) > 20ms;
}

class LinuxDirectory : public NestedDirectory {
 public:
  LinuxDirectory(std::string path, std::string shown_as)
      : path_(std::move(path)), shown_as_(std::move(shown_as)) {}
  ~LinuxDirectory() override { release(); }

  void reach_from(HeldDirectory& start, const std::string& relative_path) override {
    start_ = dynamic_cast<LinuxDirectory*>(&start);
    relative_path_ = relative_path;
  }

  const std::string& path() const override { return shown_as_; }

  Result<bool> refresh() override {
    if (looks_the_same()) return absence_ ? Result<bool>(*absence_) : false;
    Descriptor directory = open_directory(path_);
    struct stat status {};
    if (!directory || ::fstat(directory.get(), &status) < 0) {
      const Error error = system_error(shown_as_);
      release();
      stamp_ = {};
      settled_ = false;
      absence_ = error.cause == Cause::absent ? std::optional(error) : std::nullopt;
      return error;
    }
    if (stamp_of(status) == stamp_ && settled_) return false;
    release();
    stamp_ = stamp_of(status);
    settled_ = is_settled(status.st_mtim);
    absence_.reset();
    if (may_hold_descriptor()) directory_ = std::move(directory);
    return true;
  }

  std::uint64_t identity() const override { return std::get<1>(stamp_); }

  Result<Strings> list() override { return list_directory(path_, shown_as_); }

  Result<std::string_view> read(const std::string& name) override {
    if (const auto held = find(name); held != files_.end()) {
      const ssize_t count = read_from(held->file);
      if (count >= 0) return content(name, count);
      const int number = errno;
      files_.erase(held);
      give_back(1, 0);
      // A file that was open when its device was removed keeps failing even after the device is
      // back, so it is opened again.
      if (number != ENODEV && number != ESTALE) return error_for(name, number);
    }
    Descriptor file = open_file(name);
    const ssize_t count = file ? read_from(file) : -1;
    if (count < 0) return error_for(name, errno);
    if (may_hold_file()) files_.push_back({name, std::move(file)});
    return content(name, count);
  }

 private:
  struct Held {
    LastingName name;
    Descriptor file;
  };

  // The lookup is shortest from the directory. That finds nothing if the device has been registered
  // again since refresh(), and the whole path is tried then.
  Descriptor open_file(const std::string& name) const {
    Descriptor file = directory_ ? open_for_reading(directory_, name) : Descriptor();
    return file ? std::move(file) : open_for_reading(path_ + "/" + name);
  }

  // Checks with a single stat() that the directory is unchanged, which saves opening, examining and
  // closing it. Where stat() fails, as under the fabric simulator, refresh() makes those three
  // calls.
  bool looks_the_same() const {
    const bool has_start = start_ != nullptr && start_->directory_;
    if (!settled_ && !(absence_ && has_start)) return false;
    struct stat status {};
    const int outcome =
        has_start ? ::fstatat(start_->directory_.get(), relative_path_.c_str(), &status, 0)
                  : ::stat(path_.c_str(), &status);
    return absence_ ? outcome < 0 && errno == ENOENT : outcome == 0 && stamp_of(status) == stamp_;
  }

  // Each round reads the files in the same order, so the search starts after the file that was
  // found last and nearly always ends there.
  std::vector<Held>::iterator find(const std::string& name) {
    for (std::size_t tries = 0; tries < files_.size(); ++tries) {
      if (++latest_ >= files_.size()) latest_ = 0;
      if (files_[latest_].name.text() == name) return files_.begin() + static_cast<long>(latest_);
    }
    return files_.end();
  }

  // Reads once, with no second read to find the end, because each read of sysfs can be a firmware
  // command.
  static ssize_t read_from(const Descriptor& file) {
    return ::pread(file.get(), buffer_, sizeof buffer_, 0);
  }

  Result<std::string_view> content(const std::string& name, ssize_t count) const {
    const auto size = static_cast<std::size_t>(count);
    if (size < sizeof buffer_) return std::string_view(buffer_, size);
    return invalid(shown_as_ + "/" + name + ": larger than the limit of 4 KiB");
  }

  Error error_for(const std::string& name, int number) const {
    return system_error(shown_as_ + "/" + name, number);
  }

  void release() {
    give_back(std::ssize(files_), directory_ ? 1 : 0);
    files_.clear();
    directory_.close();
  }

  std::string path_;
  std::string shown_as_;
  const LinuxDirectory* start_ = nullptr;
  std::string relative_path_;
  Descriptor directory_;
  std::optional<Error> absence_;
  Stamp stamp_;
  bool settled_ = false;
  std::vector<Held> files_;
  std::size_t latest_ = 0;
  // All directories of a thread share it, so that it is in the processor's cache.
  static inline thread_local char buffer_[attribute_limit + 1];
};

}  // namespace

std::unique_ptr<HeldDirectory> hold_directory(std::string path, std::string shown_as) {
  return std::make_unique<LinuxDirectory>(std::move(path), std::move(shown_as));
}

}  // namespace ibmedic
