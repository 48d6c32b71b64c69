#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

// The program's own files: config, state and output. They are never under --path.rootfs.
namespace ibmedic {

Result<std::string> read_own_file(const std::string& path, std::size_t limit);
bool is_directory(const std::string& path);
Outcome make_directories(const std::string& path);

// Fails if anyone but root and this user could change the file, or put another in its place. If
// `root` is given, the path is taken to be inside it.
Outcome check_trusted(const std::string& path, const std::string& root = "");
// Whether the path is on a filesystem in memory, so that a reboot loses what is written there.
Result<bool> is_in_memory(const std::string& path);
Result<std::uint64_t> writable_bytes(const std::string& path);

enum class Audience { everyone, owner };
enum class Durability { cached, on_disk };

// Replaces the file atomically. A reader sees the old content or the new and never a part, even if
// this process dies in the middle.
Outcome replace_file(const std::string& path, std::string_view content, Audience audience,
                     Durability durability);
// Removes the temporary files that replace_file() left behind when a process was killed. No process
// may be replacing the file at that time.
void remove_leftovers(const std::string& path);
Outcome rename_file(const std::string& from, const std::string& to);
Outcome remove_file(const std::string& path);

// Returns a number that changes whenever the file is replaced or changed, or zero if the file
// cannot be seen.
std::uint64_t file_stamp(const std::string& path);

// A lock between processes. It is released when its holder ends, even by a crash.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

enum class Sharing { exclusive, shared };

// Cause::timed_out means that another process holds it.
Result<std::unique_ptr<FileLock>> lock_file(const std::string& path, Duration patience,
                                            Sharing sharing = Sharing::exclusive);
// Tests the lock without taking it, so that a process which only watches never blocks one that
// needs the lock.
Result<bool> is_locked(const std::string& path);
// Whether another process holds the lock, even if the file or its directory has been removed since.
// It looks through the running processes, so it costs more than is_locked().
Result<bool> is_lock_in_use(const std::string& path);

}  // namespace ibmedic
