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

// Fails if anyone but root and this user could change the file, or put another in its place.
// With a root, the path is inside that.
Outcome check_trusted(const std::string& path, const std::string& root = "");
// Whether what is written there ends with a reboot.
Result<bool> is_in_memory(const std::string& path);
Result<std::uint64_t> writable_bytes(const std::string& path);

enum class Audience { everyone, owner };
enum class Durability { cached, on_disk };

// A reader sees the old content or the new, never a part, whenever this process dies.
Outcome replace_file(const std::string& path, std::string_view content, Audience audience,
                     Durability durability);
// Removes the temporary files of replace_file() calls that were killed. None may be under way.
void remove_leftovers(const std::string& path);
Outcome rename_file(const std::string& from, const std::string& to);
Outcome remove_file(const std::string& path);

// Differs whenever the file was replaced or changed. Zero when it cannot be seen.
std::uint64_t file_stamp(const std::string& path);

// A lock between processes. It ends with its holder, however that dies.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

enum class Sharing { exclusive, shared };

// Cause::timed_out means that another process holds it.
Result<std::unique_ptr<FileLock>> lock_file(const std::string& path, Duration patience,
                                            Sharing sharing = Sharing::exclusive);
// Looks without taking it, so that a watcher never gets in a taker's way.
Result<bool> is_locked(const std::string& path);

}  // namespace ibmedic
