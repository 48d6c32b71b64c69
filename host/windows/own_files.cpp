#include "host/own_files.h"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "host/process/self.h"
#include "host/windows/held_lock.h"

namespace ibmedic {
namespace {

class HeldLock : public FileLock {
 public:
  HeldLock(Handle file, const std::string& path) : file_(std::move(file)) {
    const std::lock_guard guard(mutex_);
    entry_ = paths_.insert(path);
  }
  // Closing the handle releases the lock too, but Windows may do that only after a delay.
  ~HeldLock() override {
    ::UnlockFile(file_.get(), 0, 0, 1, 0);
    const std::lock_guard guard(mutex_);
    paths_.erase(entry_);
  }

  static bool exists_for(const std::string& path) {
    const std::lock_guard guard(mutex_);
    return paths_.contains(path);
  }

 private:
  static inline std::mutex mutex_;
  static inline std::multiset<std::string> paths_;
  Handle file_;
  std::multiset<std::string>::iterator entry_;
};

Error write_error(const std::string& path, DWORD number = ::GetLastError()) {
  Error error = system_error("cannot write " + path, number);
  if (error.cause == Cause::absent) error.cause = Cause::failed;
  return error;
}

bool takes_lock(const Handle& file, Sharing sharing) {
  OVERLAPPED start{};
  const DWORD flags = sharing == Sharing::exclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0;
  return ::LockFileEx(file.get(), flags | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &start) != 0;
}

// A reader or a virus scanner that has the old file open keeps it from being replaced for a moment,
// so this tries several times.
DWORD move_over(const std::string& from, const std::string& to) {
  for (int tries = 1;; ++tries, std::this_thread::sleep_for(10ms)) {
    if (::MoveFileExW(native_path(from).c_str(), native_path(to).c_str(),
                      MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0)
      return NO_ERROR;
    const DWORD number = ::GetLastError();
    if (tries == 100 || (number != ERROR_ACCESS_DENIED && number != ERROR_SHARING_VIOLATION))
      return number;
  }
}

}  // namespace

Result<std::string> read_own_file(const std::string& path, std::size_t limit) {
  return extract_file(path, path, [limit](OpenFile& file) { return file.read_all(limit); });
}

bool is_directory(const std::string& path) {
  const DWORD attributes = ::GetFileAttributesW(native_path(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

Outcome make_directories(const std::string& path) {
  if (is_directory(path)) return done;
  const std::string whole = absolute_path(path);
  for (auto slash = whole.find('/', 3);; slash = whole.find('/', slash + 1)) {
    const std::string part = whole.substr(0, slash);
    if (!is_directory(part) &&
        ::CreateDirectoryW(native_path(part).c_str(), restricted(Readers::all_users)) == 0 &&
        ::GetLastError() != ERROR_ALREADY_EXISTS)
      return write_error(part);
    if (slash == std::string::npos) break;
  }
  if (is_directory(path)) return done;
  return failure(path + " is not a directory");
}

Outcome replace_file(const std::string& path, std::string_view content, Audience audience,
                     Durability durability) {
  static std::atomic<unsigned> serial = 0;
  const std::string temporary = path + ".tmp-" + std::to_string(::GetCurrentProcessId()) + "-" +
                                std::to_string(::GetTickCount64() + serial++);
  Handle file = owned(
      ::CreateFileW(native_path(temporary).c_str(), GENERIC_WRITE, 0,
                    restricted(audience == Audience::owner ? Readers::same : Readers::all_users),
                    CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr));
  if (!file) return write_error(path);
  const bool written = write_all(file.get(), content) &&
                       (durability == Durability::cached || ::FlushFileBuffers(file.get()) != 0);
  DWORD number = written ? NO_ERROR : ::GetLastError();
  file.reset();
  if (written) number = move_over(temporary, path);
  if (written && number == NO_ERROR) return done;
  remove_file(temporary);
  return write_error(path, number);
}

void remove_leftovers(const std::string& path) {
  const std::string whole = absolute_path(path);
  const std::string directory = whole.substr(0, whole.rfind('/'));
  for (const std::string& name : list_directory(directory, "").or_empty()) {
    if (name.starts_with(std::string(base_name(whole)) + ".tmp-"))
      remove_file(join({directory, name}, "/"));
  }
}

Outcome rename_file(const std::string& from, const std::string& to) {
  const DWORD number = move_over(from, to);
  return number == NO_ERROR ? Outcome(done) : system_error("cannot rename " + from, number);
}

Outcome remove_file(const std::string& path) {
  if (::DeleteFileW(native_path(path).c_str()) != 0) return done;
  const DWORD number = ::GetLastError();
  const Error error = system_error("cannot remove " + path, number);
  return error.cause == Cause::absent ? Outcome(done) : error;
}

std::uint64_t file_stamp(const std::string& path) {
  const Handle file = open_shared(path, FILE_READ_ATTRIBUTES, FILE_FLAG_BACKUP_SEMANTICS);
  BY_HANDLE_FILE_INFORMATION facts{};
  if (!file || ::GetFileInformationByHandle(file.get(), &facts) == 0) return 0;
  std::uint64_t stamp = ticks_of(facts.ftLastWriteTime);
  for (const DWORD part : {facts.nFileIndexHigh, facts.nFileIndexLow, facts.nFileSizeLow})
    stamp = stamp * 1'000'003 + part;
  return stamp << 1 | 1;
}

Handle open_lock_file(const std::string& path) {
  return owned(::CreateFileW(native_path(path).c_str(), GENERIC_READ | GENERIC_WRITE,
                             FILE_SHARE_READ | FILE_SHARE_WRITE, restricted(Readers::same),
                             OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT, nullptr));
}

Result<std::unique_ptr<FileLock>> lock_file(const std::string& path, Duration patience,
                                            Sharing sharing) {
  Handle file = open_lock_file(path);
  if (!file) return write_error(path);
  // On Windows is_locked() can test the lock only by taking it for a moment. The wait is always
  // long enough to outlast that.
  const auto deadline = std::chrono::steady_clock::now() + std::max<Duration>(patience, 100ms);
  while (!takes_lock(file, sharing)) {
    if (const DWORD number = ::GetLastError(); number != ERROR_LOCK_VIOLATION)
      return system_error("cannot lock " + path, number);
    if (std::chrono::steady_clock::now() >= deadline)
      return Error{Cause::timed_out, path + " is locked by another process"};
    std::this_thread::sleep_for(5ms);
  }
  return std::unique_ptr<FileLock>(std::make_unique<HeldLock>(std::move(file), path));
}

Result<bool> is_locked(const std::string& path) {
  Handle file = open_shared(path, GENERIC_READ);
  if (!file) {
    const Error error = system_error(path);
    return error.cause == Cause::absent ? Result(false) : error;
  }
  if (!takes_lock(file, Sharing::shared)) return true;
  const HeldLock released_at_once(std::move(file), path);
  return false;
}

// Only a holder has the file open for writing, and the file cannot be removed meanwhile.
Result<bool> is_lock_in_use(const std::string& path) {
  if (HeldLock::exists_for(path)) return false;
  if (owned(::CreateFileW(native_path(path).c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr,
                          OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, nullptr)))
    return false;
  const DWORD number = ::GetLastError();
  if (number == ERROR_SHARING_VIOLATION) return true;
  const Error error = system_error(path, number);
  return error.cause == Cause::absent ? Result(false) : error;
}

}  // namespace ibmedic
