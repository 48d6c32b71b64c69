#include "host/process/threads.h"

#include <system_error>
#include <thread>

namespace ibmedic {

Outcome start_thread(std::function<void()> work) {
  try {
    std::thread(std::move(work)).detach();
    return done;
  } catch (const std::system_error& error) {
    return failure(std::string("cannot start a thread: ") + error.what());
  }
}

Errand::~Errand() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return served_ == asked_; });
}

void Errand::work_off() {
  std::unique_lock lock(mutex_);
  while (served_ != asked_) {
    const std::uint64_t serving = asked_;
    began_ = Clock::now();
    lock.unlock();
    work_();
    lock.lock();
    served_ = serving;
    ended_.notify_all();
  }
}

Outcome Errand::ask() {
  if (served_ == asked_) {
    if (Outcome started = start_thread([this] { work_off(); }); !started) return started;
    began_ = Clock::now();
  }
  ++asked_;
  return done;
}

Outcome Errand::start() {
  const std::lock_guard lock(mutex_);
  return ask();
}

Outcome Errand::run(Duration patience) {
  std::unique_lock lock(mutex_);
  if (!ask()) {
    ++asked_;
    began_ = Clock::now();
    lock.unlock();
    work_off();
    return done;
  }
  const std::uint64_t own = asked_;
  const auto deadline = began_ + patience;
  if (ended_.wait_until(lock, deadline, [&] { return served_ >= own; })) return done;
  return Error{Cause::timed_out, "it has not ended in time"};
}

Duration Errand::running_for() {
  const std::lock_guard lock(mutex_);
  return served_ == asked_ ? 0ms : std::chrono::floor<Duration>(Clock::now() - began_);
}

}  // namespace ibmedic
