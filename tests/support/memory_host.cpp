#include "support/memory_host.h"

namespace ibmedic {

void MemoryHost::write(const std::string& path, Result<std::string> content) {
  const std::lock_guard lock(mutex_);
  files_[path] = std::move(content);
}

void MemoryHost::advance(Duration time) {
  const std::lock_guard lock(mutex_);
  now_ = now_ + time;
}

int MemoryHost::reads_of(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return reads_[path];
}

Instant MemoryHost::now() {
  const std::lock_guard lock(mutex_);
  return now_;
}

Result<std::string> MemoryHost::extract(const std::string& path, const Extractor& extractor) {
  const std::lock_guard lock(mutex_);
  ++reads_[path];
  const auto found = files_.find(path);
  if (found == files_.end()) return {};
  return found->second.then([&](const std::string& bytes) {
    MemoryFile file(bytes);
    return extractor(file);
  });
}

Result<Strings> MemoryHost::list(const std::string& path) {
  const std::lock_guard lock(mutex_);
  Strings names;
  for (auto file = files_.lower_bound(path + "/");
       file != files_.end() && file->first.starts_with(path + "/"); ++file) {
    const std::string rest = file->first.substr(path.size() + 1);
    if (const std::string name = rest.substr(0, rest.find('/')); !contains(names, name))
      names.push_back(name);
  }
  if (names.empty()) return {};
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

Result<FileStatus> MemoryHost::status(const std::string& path) {
  if (list(path)) return FileStatus{.is_directory = true};
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(path);
  if (found == files_.end()) return {};
  return FileStatus{.size = found->second.or_empty().size()};
}

}  // namespace ibmedic
