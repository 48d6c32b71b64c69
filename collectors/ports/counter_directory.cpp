#include "collectors/ports/counter_directory.h"

#include <fmt/core.h>

#include "model/counters.h"

namespace ibmedic {

CounterDirectory::CounterDirectory(Attributes& start, const std::string& relative_path,
                                   Strings only)
    : files_(start.files()), attributes_(start, relative_path), only_(std::move(only)) {}

void CounterDirectory::list_files() {
  auto listed = files_.noted(attributes_.directory().list());
  if (!listed) {
    names_ = listed.error();
    return;
  }
  Strings& names = *listed;
  if (!only_.empty())
    std::erase_if(names, [&](const auto& name) { return !contains(only_, name); });
  // mlx5 asks the firmware for all its counters on any read, but caches the answer only when
  // rx_write_requests is read, so that file goes to the front. So do the standard counters, so that
  // the limit on files never drops one of them.
  std::stable_partition(names.begin(), names.end(), [](const std::string& name) {
    return name == "rx_write_requests" || find_standard_counter(name) != nullptr;
  });
  over_limit_ = names.size() - std::min(names.size(), file_limit);
  names.resize(names.size() - over_limit_);
  names_ = std::vector<LastingName>(names.begin(), names.end());
  if (over_limit_ > 0) {
    files_.remark(fmt::format("{}: only the first {} counters are read; {} more are left out",
                              attributes_.path(), file_limit, over_limit_));
  }
}

void CounterDirectory::update(const Round& round, Reading<Counters>& counters) {
  const auto changed = attributes_.refresh(round.now);
  if (changed && (*changed || !names_)) list_files();
  exists_ = changed && names_;
  if (!exists_) {
    counters = changed ? names_.error() : changed.error();
    return;
  }

  if (!counters) counters = Counters();
  counters->over_limit = over_limit_;
  counters->unreadable.clear();
  counters->values.clear();
  counters->values.reserve(names_->size());
  for (const LastingName name : *names_) {
    const auto value = attributes_.parse(name.text(), parse_decimal);
    if (value) counters->values.push_back({name, *value});
    if (value.failed()) counters->unreadable.push_back(name.text());
  }
}

}  // namespace ibmedic
