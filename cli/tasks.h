#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>

#include "host/process/threads.h"

namespace ibmedic {

// Runs `work` on a thread that nobody joins, so that a caller can give up on a driver that hangs.
// It fails at the system's limit of threads.
template <class Value>
Result<std::future<Value>> start_task(std::function<Value()> work) {
  const auto task = std::make_shared<std::packaged_task<Value()>>(std::move(work));
  std::future<Value> result = task->get_future();
  if (const Outcome started = start_thread([task] { (*task)(); }); !started) return started.error();
  return result;
}

// Calls `work` with each index below `count`, on at most `threads` threads. The caller's is one of
// them, so all is done even if no other can be started.
void in_parallel(std::size_t count, std::size_t threads,
                 const std::function<void(std::size_t)>& work);

}  // namespace ibmedic
