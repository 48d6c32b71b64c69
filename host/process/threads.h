#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "base/result.h"
#include "base/time.h"

namespace ibmedic {

// Starts a thread that nobody joins. It fails at the system's limit of threads.
Outcome start_thread(std::function<void()> work);

// Work that can hang, and so has a thread of its own while it runs. It never runs twice at once.
// All who ask for it during one run share the next. Any number of threads may use it.
class Errand {
 public:
  explicit Errand(std::function<void()> work) : work_(std::move(work)) {}
  // Waits for a run that is under way.
  ~Errand();

  // Fails if no thread can be started.
  Outcome start();
  // Waits for a run that begins after this call. Cause::timed_out says that it has not ended in
  // time, and comes at once if the run before has taken that long already. If no thread can be
  // started, the caller does the work.
  Outcome run(Duration patience);
  // How long the present run has lasted, or zero.
  Duration running_for();

 private:
  using Clock = std::chrono::steady_clock;

  Outcome ask();
  void work_off();

  const std::function<void()> work_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::uint64_t asked_ = 0;
  std::uint64_t served_ = 0;
  Clock::time_point began_;
};

}  // namespace ibmedic
