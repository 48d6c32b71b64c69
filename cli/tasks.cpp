#include "cli/tasks.h"

#include <algorithm>
#include <atomic>
#include <vector>

namespace ibmedic {

void in_parallel(std::size_t count, std::size_t threads,
                 const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(count, threads)) {
    auto other = start_task<void>(take_turns);
    if (!other) break;
    others.push_back(std::move(*other));
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace ibmedic
