#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

namespace ibmedic::probing {

// How many hosts are called, or answered, at once.
constexpr std::size_t call_limit = 64;

// Runs `work` for each index below `count`, so that one which waits does not hold up the others.
inline void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  // With both policies, a process that is at its limit of threads does the work itself.
  while (helpers.size() + 1 < std::min(count, call_limit))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  drain();
}

}  // namespace ibmedic::probing
