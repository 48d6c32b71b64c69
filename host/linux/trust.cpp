// Examines where one of the program's own files lies: who can change it, whether it survives a
// reboot, and how much room there is.
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "host/linux/descriptor.h"
#include "host/linux/state_directory.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

constexpr int link_limit = 40;

Outcome check_each_part(const std::string& root, const std::string& path, int links) {
  for (auto end = path.find('/');; end = path.find('/', end + 1)) {
    const std::string part = end == 0 ? "/" : path.substr(0, end);
    struct stat status {};
    if (::lstat((root + part).c_str(), &status) < 0) return system_error(part);
    if (status.st_uid != 0 && status.st_uid != ::geteuid())
      return Error{Cause::denied, part + " belongs to another user"};
    if (S_ISLNK(status.st_mode)) {
      const auto target = read_link_text(root + part, part);
      if (!target || links == link_limit) return invalid(part + ": the link cannot be followed");
      const std::string base = target->starts_with('/') ? "" : part.substr(0, part.rfind('/') + 1);
      return check_each_part(root, base + *target + path.substr(std::min(end, path.size())),
                             links + 1);
    }
    // In a folder with the sticky bit, such as /tmp, users cannot replace each other's files.
    const bool is_sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
    if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !is_sticky)
      return Error{Cause::denied, "others can write to " + part};
    if (end == std::string::npos) return done;
  }
}

bool is_memory(const struct statfs& filesystem) {
  return filesystem.f_type == TMPFS_MAGIC ||
         static_cast<unsigned>(filesystem.f_type) == RAMFS_MAGIC;
}

// The mount of an overlay's upper layer may not be visible from here. But an overlay reports the
// size of that layer, so this looks for a tmpfs of exactly the same size.
bool overlay_writes_to_memory(const struct statfs& overlay) {
  const std::string mounts = read_own_file("/proc/self/mounts", 16 * mebibyte).or_empty();
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    struct statfs other {};
    if (fields.size() > 2 && fields[2] == "tmpfs" &&
        ::statfs(std::string(fields[1]).c_str(), &other) == 0 &&
        other.f_blocks == overlay.f_blocks && other.f_files == overlay.f_files)
      return true;
  }
  return false;
}

}  // namespace

Outcome check_trusted(const std::string& path, const std::string& root) {
  return check_each_part(root, absolute_path(path), 0);
}

Result<bool> is_in_memory(const std::string& path) {
  struct statfs filesystem {};
  if (::statfs(path.c_str(), &filesystem) < 0) return system_error(path);
  return is_memory(filesystem) ||
         (filesystem.f_type == OVERLAYFS_SUPER_MAGIC && overlay_writes_to_memory(filesystem));
}

Result<std::uint64_t> writable_bytes(const std::string& path) {
  if (StateDirectory* state = StateDirectory::of(path))
    return state->ask(StateRequest::Kind::writable_bytes, path);
  struct statvfs filesystem {};
  if (::statvfs(path.c_str(), &filesystem) < 0) return system_error(path);
  if ((filesystem.f_flag & ST_RDONLY) != 0 || (filesystem.f_files > 0 && filesystem.f_favail == 0))
    return std::uint64_t{0};
  // A filesystem in memory that has no size limit reports zero blocks.
  if (filesystem.f_blocks == 0) return ~std::uint64_t{0};
  return std::uint64_t{filesystem.f_bavail} * filesystem.f_frsize;
}

}  // namespace ibmedic
