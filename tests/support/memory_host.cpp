#include "support/memory_host.h"

namespace ibmedic {

void MemoryHost::write(const std::string& path, Result<std::string> content) {
  const std::lock_guard lock(mutex_);
  files_[path] = std::move(content);
}

void MemoryHost::link(const std::string& path, std::string target) {
  const std::lock_guard lock(mutex_);
  files_[path] = std::string();
  links_[path] = std::move(target);
}

void MemoryHost::remove(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto remove_from = [&](auto& map) {
    map.erase(path);
    // '0' follows '/'.
    map.erase(map.lower_bound(path + "/"), map.lower_bound(path + "0"));
  };
  remove_from(files_);
  remove_from(links_);
}

void MemoryHost::answer(const std::string& topic, Result<std::string> text) {
  const std::lock_guard lock(mutex_);
  answers_[topic] = std::move(text);
}

void MemoryHost::step_wall_clock(Duration time) {
  const std::lock_guard lock(mutex_);
  now_.wall += time;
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
    names.push_back(rest.substr(0, rest.find('/')));
  }
  if (names.empty()) return {};
  std::sort(names.begin(), names.end(), natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Result<std::string> MemoryHost::read_link(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto found = links_.find(path);
  return found == links_.end() ? Result<std::string>() : found->second;
}

Result<std::string> MemoryHost::ask(const std::string& topic, const Question& question) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = answers_.find(topic); found != answers_.end()) return found->second;
  }
  return question();
}

Result<FileStatus> MemoryHost::status(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto below = files_.lower_bound(path + "/");
  if (below != files_.end() && below->first.starts_with(path + "/"))
    return FileStatus{.is_directory = true};
  const auto found = files_.find(path);
  if (found == files_.end()) return {};
  return FileStatus{.size = found->second.or_empty().size()};
}

}  // namespace ibmedic
