#include "host/own_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "host/linux/descriptor.h"
#include "host/linux/held_lock.h"
#include "host/linux/state_directory.h"
#include "host/state_writer.h"

namespace ibmedic {
namespace {

class HeldLock : public FileLock {
 public:
  explicit HeldLock(Descriptor file) : file_(std::move(file)) {}

 private:
  Descriptor file_;
};

struct flock whole_file() {
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  return range;
}

Error write_error(const std::string& path) {
  Error error = system_error("cannot write " + path);
  if (error.cause == Cause::absent) error.cause = Cause::failed;
  return error;
}

Outcome outcome_of(const Result<std::uint64_t>& answer) {
  return answer ? Outcome(done) : answer.error();
}

}  // namespace

std::string directory_of(const std::string& path) {
  const auto slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

Result<std::string> read_own_file(const std::string& path, std::size_t limit) {
  if (StateDirectory* state = StateDirectory::of(path)) return state->read(path, limit);
  return extract_file(path, path, [limit](OpenFile& file) { return file.read_all(limit); });
}

bool is_directory(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// std::filesystem::create_directories() takes no mode, and with a lax umask it would make a state
// directory that others can write to.
Outcome make_directories(const std::string& path) {
  if (StateDirectory* state = StateDirectory::of(path)) {
    // A write that has to wait makes the directory itself.
    const auto made = state->ask(StateRequest::Kind::make_directories, path);
    return is_late(made) ? done : outcome_of(made);
  }
  if (is_directory(path)) return done;
  for (auto slash = path.find('/', 1);; slash = path.find('/', slash + 1)) {
    const std::string part = path.substr(0, slash);
    if (!is_directory(part) && ::mkdir(part.c_str(), 0755) < 0 && errno != EEXIST)
      return write_error(part);
    if (slash == std::string::npos) break;
  }
  if (is_directory(path)) return done;
  return failure(path + " is not a directory");
}

Outcome replace_file(const std::string& path, std::string_view content, Audience audience,
                     Durability durability) {
  if (StateDirectory* state = StateDirectory::of(path)) {
    return state->write(
        {{.kind = StateRequest::Kind::replace, .audience = audience, .durability = durability},
         path,
         std::string(content)});
  }
  // Renaming over /dev/null or /dev/stdout would destroy them.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 &&
                            (!S_ISREG(status.st_mode) || path.starts_with("/dev/std"))) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!file || !write_all(file.get(), content)) return write_error(path);
    return done;
  }
  std::string temporary = path + ".tmp-XXXXXX";
  const Descriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return write_error(path);
  const bool sync = durability == Durability::on_disk;
  if (!write_all(file.get(), content) ||
      ::fchmod(file.get(), audience == Audience::everyone ? 0644 : 0600) < 0 ||
      (sync && ::fsync(file.get()) < 0) || ::rename(temporary.c_str(), path.c_str()) < 0) {
    const Error error = write_error(path);
    ::unlink(temporary.c_str());
    return error;
  }
  if (sync) {
    const Descriptor directory = open_directory(directory_of(path));
    if (!directory || (::fsync(directory.get()) < 0 && errno != EINVAL)) return write_error(path);
  }
  return done;
}

void remove_leftovers(const std::string& path) {
  if (StateDirectory* state = StateDirectory::of(path)) {
    state->ask(StateRequest::Kind::remove_leftovers, path);
    return;
  }
  const std::string start = std::string(base_name(path)) + ".";
  for (const std::string& name : list_directory(directory_of(path), "").or_empty()) {
    if (name.starts_with(start + "tmp-")) ::unlink((directory_of(path) + "/" + name).c_str());
  }
}

Outcome rename_file(const std::string& from, const std::string& to) {
  if (StateDirectory* state = StateDirectory::of(from))
    return outcome_of(state->ask(StateRequest::Kind::rename, from, to));
  if (::rename(from.c_str(), to.c_str()) < 0) return system_error("cannot rename " + from);
  return done;
}

Outcome remove_file(const std::string& path) {
  if (StateDirectory* state = StateDirectory::of(path))
    return state->write({{.kind = StateRequest::Kind::remove}, path});
  if (::unlink(path.c_str()) < 0 && errno != ENOENT) return system_error("cannot remove " + path);
  return done;
}

std::uint64_t file_stamp(const std::string& path) {
  if (StateDirectory* state = StateDirectory::of(path)) return state->stamp(path);
  struct stat status {};
  if (::stat(path.c_str(), &status) < 0) return 0;
  std::uint64_t stamp = status.st_ino;
  for (const long part : {status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_size}) {
    stamp = stamp * 1'000'003 + static_cast<std::uint64_t>(part);
  }
  return stamp | 1;
}

// Only the owner may open the lock file, because anyone who can open it can hold the lock.
Result<Descriptor> open_locked(const std::string& path, Duration patience, Sharing sharing) {
  // A file that is open for writing keeps its filesystem from being remounted read-only.
  const int access = sharing == Sharing::shared ? O_RDONLY : O_RDWR;
  Descriptor file(::open(path.c_str(), access | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file) return write_error(path);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  struct flock range = whole_file();
  if (sharing == Sharing::shared) range.l_type = F_RDLCK;
  while (::fcntl(file.get(), F_OFD_SETLK, &range) < 0) {
    if (errno != EAGAIN && errno != EACCES) return system_error("cannot lock " + path);
    if (std::chrono::steady_clock::now() >= deadline) {
      return Error{Cause::timed_out, path + " is locked by another process"};
    }
    std::this_thread::sleep_for(5ms);
  }
  return {std::move(file)};
}

Result<std::unique_ptr<FileLock>> lock_file(const std::string& path, Duration patience,
                                            Sharing sharing) {
  if (StateDirectory* state = StateDirectory::of(path)) return state->lock(path, patience, sharing);
  auto file = open_locked(path, patience, sharing);
  if (!file) return file.error();
  return std::unique_ptr<FileLock>(std::make_unique<HeldLock>(std::move(*file)));
}

Result<bool> is_locked(const std::string& path) {
  if (StateDirectory* state = StateDirectory::of(path)) return state->is_locked(path);
  const Descriptor file = open_for_reading(path);
  if (!file && errno == ENOENT) return false;
  struct flock range = whole_file();
  if (!file || ::fcntl(file.get(), F_OFD_GETLK, &range) < 0) return system_error(path);
  return range.l_type != F_UNLCK;
}

}  // namespace ibmedic
