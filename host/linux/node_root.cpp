#include "host/linux/node_root.h"

#include <unistd.h>

#include <cerrno>
#include <climits>

namespace ibmedic {

bool NodeRoot::is_known_directory(const std::string& path) {
  constexpr std::chrono::milliseconds trusted_for{50};
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (now - forgotten_at_ > trusted_for) {
    directories_.clear();
    forgotten_at_ = now;
  }
  return directories_.contains(path);
}

void NodeRoot::remember_directory(const std::string& path) {
  const std::lock_guard lock(mutex_);
  directories_.insert(path);
}

std::string NodeRoot::resolve(std::string rest) {
  constexpr int link_limit = 40;
  std::string resolved = path_;
  int links = 0;
  while (!rest.empty()) {
    const auto slash = rest.find('/');
    const std::string name = rest.substr(0, slash);
    rest.erase(0, slash == std::string::npos ? slash : slash + 1);
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      if (resolved.size() > path_.size()) resolved.erase(resolved.rfind('/'));
      continue;
    }
    const std::size_t parent_size = resolved.size();
    resolved.append("/").append(name);
    if (!rest.empty() && is_known_directory(resolved)) continue;

    char target[PATH_MAX];
    const ssize_t length = ::readlink(resolved.c_str(), target, sizeof target);
    if (length <= 0) {
      // Nothing lies below a missing entry, and whoever opens it learns that it is missing.
      if (errno == ENOENT && rest.find("..") == std::string::npos)
        return rest.empty() ? resolved : resolved.append("/").append(rest);
      if (errno == EINVAL && !rest.empty()) remember_directory(resolved);
    } else if (++links > link_limit) {
      return {};  // no file has the empty name
    } else {
      resolved.resize(target[0] == '/' ? path_.size() : parent_size);
      rest.insert(0, std::string(target, static_cast<std::size_t>(length)) + "/");
    }
  }
  return resolved;
}

}  // namespace ibmedic
