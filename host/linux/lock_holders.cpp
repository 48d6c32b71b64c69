#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "host/linux/descriptor.h"
#include "host/linux/process_table.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

// The path as /proc shows it: absolute, and with no links in the part that still exists.
std::string resolved_path(const std::string& path) {
  char resolved[PATH_MAX];
  if (::realpath(path.c_str(), resolved) != nullptr) return resolved;
  const auto slash = path.rfind('/');
  if (slash == 0 || path == ".") return path;
  const std::string parent =
      resolved_path(slash == std::string::npos ? "." : path.substr(0, slash));
  const std::string name = path.substr(slash + 1);
  return name.empty() || name == "." ? parent : (parent == "/" ? "" : parent) + "/" + name;
}

bool is_root_or_us(std::uint64_t user) { return user == 0 || user == ::geteuid(); }

bool belongs_to_root_or_us(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && is_root_or_us(status.st_uid);
}

// A process's directory belongs to its effective user, and any user can pass a descriptor to a
// set-user-ID program. So this asks for the real user.
bool was_started_by_root_or_us(const std::string& process) {
  const std::string status = read_own_file(process + "/status", mebibyte).or_empty();
  const auto line = status.find("\nUid:");
  if (line == std::string::npos) return false;
  const auto words = split_words(std::string_view(status).substr(line));
  const auto user = parse_decimal(words.size() > 1 ? words[1] : "");
  return user && is_root_or_us(*user);
}

bool names_lock(std::string_view target, std::string_view path) {
  constexpr std::string_view removed = " (deleted)";
  if (!target.ends_with(removed)) return target == path;
  target.remove_suffix(removed.size());
  // When a pod has ended, the paths in its volumes are shown without the mount point.
  return target.starts_with('/') && path.ends_with(target);
}

// Another user can give any path to a file in a mount namespace of their own. So both the process
// and the file must be trusted.
bool holds_lock(int id, const std::string& path) {
  const std::string process = "/proc/" + std::to_string(id);
  if (!belongs_to_root_or_us(process)) return false;
  return std::ranges::any_of(list_directory(process + "/fd", "").or_empty(), [&](const auto& name) {
    const std::string link = process + "/fd/" + name;
    return names_lock(read_link_text(link, "").or_empty(), path) &&
           has_text(read_own_file(process + "/fdinfo/" + name, mebibyte).or_empty(), "\nlock:") &&
           was_started_by_root_or_us(process) && belongs_to_root_or_us(link);
  });
}

}  // namespace

Result<bool> is_lock_in_use(const std::string& path) {
  const std::string resolved = resolved_path(path);
  // The kernel's answer covers holders that /proc does not show, but it counts this process too.
  if (!holds_lock(::getpid(), resolved)) {
    if (auto locked = is_locked(path); !locked.is(false)) return locked;
  }
  const auto ids = process_ids();
  if (!ids) return ids.error();
  return std::ranges::any_of(*ids,
                             [&](int id) { return id != ::getpid() && holds_lock(id, resolved); });
}

}  // namespace ibmedic
