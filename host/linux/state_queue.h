#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/result.h"
#include "base/time.h"

namespace ibmedic {

// Runs jobs in order on one thread. Nobody waits for a job longer than the patience, and nobody at
// all while one has already taken that long.
class StateQueue {
 public:
  struct Job {
    std::function<void()> work;
    bool is_done = false;
  };

  explicit StateQueue(Duration patience) : patience_(patience) {}

  // The queue must never be destroyed afterwards.
  Outcome start();

  std::shared_ptr<Job> add(std::function<void()> work);
  bool wait_for(const Job& job);
  // Returns false if the work is late. It is then dropped, unless it has begun.
  bool run(std::function<void()> work);
  void finish(Duration patience);

  static bool is_own_thread();
  bool is_stalled();
  // Whether the calling thread would not wait at all.
  bool is_hopeless();
  // Limits the sum of the calling thread's waits, or ends that limit.
  void set_allowance(bool is_limited) const;

 private:
  using Clock = std::chrono::steady_clock;

  [[noreturn]] void keep_working();

  const Duration patience_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable ended_;
  std::deque<std::shared_ptr<Job>> jobs_;
  std::optional<Clock::time_point> busy_since_;
};

}  // namespace ibmedic
