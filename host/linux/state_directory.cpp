#include "host/linux/state_directory.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "host/state_writer.h"

namespace ibmedic {
namespace {

// inotify does not tell of a mount over the directory, or of a parent that is renamed.
constexpr Duration stamp_trusted_for = 5min;
constexpr std::size_t queued_state_limit = 32 * mebibyte;
// Whoever has more patience for a lock than this is not on a scrape's path.
constexpr Duration short_lock_patience = 1s;

// It is never destroyed, and is set before a thread exists that could ask for it.
StateDirectory* guarded_directory = nullptr;

Error late_error(const std::string& path) {
  return failure(path + ": " + std::string(late_state_text));
}

// Gives the type of the lock that is in the way for F_OFD_GETLK, and -1 after an error.
int control_lock(const Descriptor& file, int command, short type) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  return ::fcntl(file.get(), command, &range) < 0 ? -1 : range.l_type;
}

}  // namespace

// It is released in its turn, and so after the writes that were queued under it.
class StateDirectory::HelpersLock : public FileLock {
 public:
  HelpersLock(StateDirectory& directory, std::uint64_t name) : directory_(directory), name_(name) {}
  ~HelpersLock() override {
    directory_.queue_.add([&helper = directory_.helper_, name = name_] {
      helper.ask({{.kind = StateRequest::Kind::unlock, .number = name}});
    });
  }

 private:
  StateDirectory& directory_;
  std::uint64_t name_;
};

class StateDirectory::OwnLock : public FileLock {
 public:
  OwnLock(StateDirectory& directory, std::string path, Descriptor file, std::uint64_t stamp)
      : directory_(directory), path_(std::move(path)), file_(std::move(file)), stamp_(stamp) {}
  ~OwnLock() override {
    if (control_lock(file_, F_OFD_SETLK, F_UNLCK) >= 0)
      directory_.keep_spare(path_, std::move(file_), stamp_);
  }

 private:
  StateDirectory& directory_;
  std::string path_;
  Descriptor file_;
  std::uint64_t stamp_;
};

StateDirectory::StateDirectory(std::string directory, Duration patience)
    : directory_(std::move(directory)),
      changes_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      helper_(directory_, changes_.get()),
      queue_(patience) {}

StateDirectory* StateDirectory::of(const std::string& path) {
  if (guarded_directory == nullptr || StateQueue::is_own_thread()) return nullptr;
  const std::string& own = guarded_directory->directory_;
  const bool is_inside =
      path.starts_with(own) && (path.size() == own.size() || path.rfind('/') == own.size());
  return is_inside ? guarded_directory : nullptr;
}

std::optional<StateReply> StateDirectory::reply_to(StateRequest request) {
  const auto reply = std::make_shared<StateReply>();
  if (!queue_.run([this, reply, asked = std::move(request)] { *reply = helper_.ask(asked); }))
    return std::nullopt;
  return std::move(*reply);
}

void StateDirectory::note_changes() {
  const auto doubt = [](File& file) {
    file.known_since.reset();
    ++file.changes;
  };
  char events[4096];
  for (ssize_t size = 0; (size = ::read(changes_.get(), events, sizeof events)) > 0;) {
    for (const char* at = events; at < events + size;) {
      inotify_event event{};
      std::memcpy(&event, at, sizeof event);
      const char* name = at + sizeof event;
      at = name + event.len;
      if (event.len == 0) {
        for (auto& [path, file] : files_) doubt(file);
      } else if (const auto found = files_.find(directory_ + "/" + name); found != files_.end()) {
        doubt(found->second);
      }
    }
  }
}

std::uint64_t StateDirectory::stamp(const std::string& path) {
  const Duration now = system_now().steady;
  std::unique_lock lock(mutex_);
  note_changes();
  File& file = files_[path];
  if (file.known_since && now - *file.known_since < stamp_trusted_for) return file.told_stamp;
  file.known_since.reset();
  const std::uint64_t changes = file.changes;
  lock.unlock();

  // The answer is noted in its turn among the writes, which note their stamps too.
  const auto is_awaited = std::make_shared<bool>(true);
  const bool has_answer = queue_.run([this, path, &file, is_awaited, changes, now] {
    const StateReply::Head found = helper_.ask({{.kind = StateRequest::Kind::stamp}, path}).head;
    const std::lock_guard guard(mutex_);
    if (!*is_awaited) return;
    if (std::exchange(file.stamp, found.number) != found.number) file.told_stamp = found.number;
    if (file.spare_stamp != file.stamp) file.spare.close();
    file.is_absent = found.is_absent;
    file.is_local = found.is_watched;
    if (found.is_watched && file.changes == changes) file.known_since = now;
  });
  lock.lock();
  *is_awaited = false;
  file.is_doubtful = !has_answer;
  return file.told_stamp;
}

bool StateDirectory::is_known_absent(const std::string& path) {
  std::unique_lock lock(mutex_);
  const File& file = files_[path];
  if (!file.is_absent || !file.is_local) return false;
  lock.unlock();
  stamp(path);
  lock.lock();
  return file.known_since && file.is_absent && !file.writing;
}

Result<std::string> StateDirectory::read(const std::string& path, std::size_t limit) {
  if (is_known_absent(path)) return system_error(path, ENOENT);
  auto reply = reply_to({{.kind = StateRequest::Kind::read, .number = limit}, path});
  if (!reply) return late_error(path);
  if (const Outcome outcome = reply->outcome(); !outcome) return outcome.error();
  return std::move(reply->text);
}

Result<std::uint64_t> StateDirectory::ask(StateRequest::Kind kind, const std::string& path,
                                          const std::string& text) {
  const auto reply = reply_to({{.kind = kind}, path, text});
  if (!reply) return late_error(path);
  if (const Outcome outcome = reply->outcome(); !outcome) return outcome.error();
  return reply->head.number;
}

void StateDirectory::write_next(const std::string& path) {
  std::unique_lock lock(mutex_);
  File& file = files_[path];
  if (!file.next_write) return;
  StateRequest request = std::move(*file.next_write);
  file.next_write.reset();
  request.head.number = file.stamp;
  lock.unlock();
  const StateReply reply = helper_.ask(request);
  lock.lock();
  queued_bytes_ -= request.text.size();
  file.written = reply.outcome();
  if (file.written) file.stamp = reply.head.number;
  if (file.written && !file.is_write_late) file.told_stamp = file.stamp;
  if (file.next_write) return;
  file.writing.reset();
  if (std::exchange(file.is_write_late, false)) --late_writes_;
}

Outcome StateDirectory::write(StateRequest request) {
  const std::string path = request.path;
  std::unique_lock lock(mutex_);
  File& file = files_[path];
  const std::size_t others = queued_bytes_ - (file.next_write ? file.next_write->text.size() : 0);
  if (others + request.text.size() > queued_state_limit)
    return failure("cannot write " + path + ": too much is waiting to be written");
  queued_bytes_ = others + request.text.size();
  // The writer may lack the file's lock, and may not have seen what another process has stored.
  // Such a write gives way to any content that this process does not know.
  request.head.is_conditional = file.is_doubtful || file.is_write_late || queue_.is_hopeless();
  if (!std::exchange(file.next_write, std::move(request)))
    file.writing = queue_.add([this, path] { write_next(path); });
  const auto job = file.writing;
  lock.unlock();
  queue_.wait_for(*job);
  lock.lock();
  if (!file.writing) return file.written;
  if (!std::exchange(file.is_write_late, true)) ++late_writes_;
  return late_error(path);
}

Outcome StateDirectory::outcome_of_write(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const File& file = files_[path];
  return file.writing ? late_error(path) : file.written;
}

bool StateDirectory::is_behind() {
  const std::lock_guard lock(mutex_);
  return late_writes_ > 0 || queue_.is_stalled();
}

std::pair<Descriptor, std::uint64_t> StateDirectory::take_spare(const std::string& path) {
  stamp(path);
  std::unique_lock lock(mutex_);
  File& file = files_[path];
  const std::uint64_t found = file.stamp;
  if (file.spare && file.spare_stamp == found) return {std::move(file.spare), found};
  if (!file.is_local || found == 0) return {};
  lock.unlock();
  // The helper has just looked the name up, so this finds it in memory.
  const auto opened = std::make_shared<Descriptor>();
  const bool is_open = queue_.run([opened, path] {
    *opened = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  });
  return {is_open ? std::move(*opened) : Descriptor(), found};
}

void StateDirectory::keep_spare(const std::string& path, Descriptor file, std::uint64_t its_stamp) {
  const std::lock_guard lock(mutex_);
  File& known = files_[path];
  if (known.stamp != its_stamp) return;
  known.spare = std::move(file);
  known.spare_stamp = its_stamp;
}

Result<bool> StateDirectory::is_locked(const std::string& path) {
  if (auto [file, its_stamp] = take_spare(path); file) {
    const int in_the_way = control_lock(file, F_OFD_GETLK, F_WRLCK);
    keep_spare(path, std::move(file), its_stamp);
    if (in_the_way >= 0) return in_the_way != F_UNLCK;
  }
  if (is_known_absent(path)) return false;
  return ask(StateRequest::Kind::is_locked, path).then([](std::uint64_t number) {
    return Result(number != 0);
  });
}

Result<std::unique_ptr<FileLock>> StateDirectory::try_lock(const std::string& path,
                                                           Sharing sharing) {
  using Held = Result<std::unique_ptr<FileLock>>;
  const auto by_own_descriptor = [&]() -> Held {
    if (sharing != Sharing::shared) return {};
    auto [file, its_stamp] = take_spare(path);
    if (!file) return {};
    if (control_lock(file, F_OFD_SETLK, F_RDLCK) >= 0)
      return {std::make_unique<OwnLock>(*this, path, std::move(file), its_stamp)};
    if (errno != EAGAIN && errno != EACCES) return {};
    keep_spare(path, std::move(file), its_stamp);
    return Error{Cause::timed_out, path + " is locked by another process"};
  };
  if (Held own = by_own_descriptor(); !own.absent()) return own;

  // A lock that comes too late is released as the job lets go of it.
  const auto held = std::make_shared<Held>();
  const bool has_answer = queue_.run([this, held, path, sharing] {
    const std::uint64_t name = ++last_lock_;
    const Outcome locked =
        helper_.ask({{.kind = StateRequest::Kind::lock, .number = name, .sharing = sharing}, path})
            .outcome();
    *held = locked ? Held(std::make_unique<HelpersLock>(*this, name)) : Held(locked.error());
  });
  if (!has_answer) return late_error(path);
  // The file exists now. A lock of this process's own ends with it, and not a moment later.
  if (Held own = *held ? by_own_descriptor() : Held()) return own;
  return std::move(*held);
}

Result<std::unique_ptr<FileLock>> StateDirectory::lock(const std::string& path, Duration patience,
                                                       Sharing sharing) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;; std::this_thread::sleep_for(20ms)) {
    auto held = try_lock(path, sharing);
    if (held) return held;
    const bool waits_it_out = is_late(held) && patience > short_lock_patience;
    if (held.error().cause != Cause::timed_out && !waits_it_out) return held;
    if (std::chrono::steady_clock::now() >= deadline)
      return Error{Cause::timed_out, held.error().message};
  }
}

Outcome start_state_writer(const std::string& directory, Duration patience) {
  auto guarded = std::make_unique<StateDirectory>(directory, patience);
  Outcome started = guarded->queue().start();
  if (started) guarded_directory = guarded.release();
  return started;
}

void finish_state_writes(Duration patience) {
  if (guarded_directory != nullptr) guarded_directory->queue().finish(patience);
}

Outcome outcome_of_late_write(const std::string& path) {
  return guarded_directory != nullptr ? guarded_directory->outcome_of_write(path) : done;
}

bool is_state_behind() { return guarded_directory != nullptr && guarded_directory->is_behind(); }

StateAllowance::StateAllowance() {
  if (guarded_directory != nullptr) guarded_directory->queue().set_allowance(true);
}

StateAllowance::~StateAllowance() {
  if (guarded_directory != nullptr) guarded_directory->queue().set_allowance(false);
}

}  // namespace ibmedic
