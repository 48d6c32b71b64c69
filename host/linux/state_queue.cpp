#include "host/linux/state_queue.h"

#include "host/process/threads.h"

namespace ibmedic {
namespace {

thread_local bool is_state_thread = false;
thread_local std::optional<std::chrono::steady_clock::duration> state_allowance;

}  // namespace

Outcome StateQueue::start() {
  return start_thread([this] { keep_working(); });
}

void StateQueue::keep_working() {
  is_state_thread = true;
  for (std::unique_lock lock(mutex_);;) {
    added_.wait(lock, [&] { return !jobs_.empty(); });
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    busy_since_ = Clock::now();
    lock.unlock();
    // What the work holds may add a job as it is destroyed, so that happens outside the lock too.
    std::exchange(job->work, nullptr)();
    lock.lock();
    busy_since_.reset();
    job->is_done = true;
    ended_.notify_all();
  }
}

std::shared_ptr<StateQueue::Job> StateQueue::add(std::function<void()> work) {
  auto job = std::make_shared<Job>(Job{std::move(work)});
  const std::lock_guard lock(mutex_);
  jobs_.push_back(job);
  added_.notify_one();
  return job;
}

bool StateQueue::wait_for(const Job& job) {
  const auto began = Clock::now();
  const auto deadline = began + state_allowance.value_or(patience_);
  std::unique_lock lock(mutex_);
  while (!job.is_done) {
    const auto until = busy_since_ ? std::min(deadline, *busy_since_ + patience_) : deadline;
    if (Clock::now() >= until) break;
    ended_.wait_until(lock, until);
  }
  if (state_allowance) *state_allowance -= Clock::now() - began;
  return job.is_done;
}

bool StateQueue::run(std::function<void()> work) {
  if (is_hopeless()) return false;
  const auto job = add(std::move(work));
  if (wait_for(*job)) return true;
  const std::lock_guard lock(mutex_);
  std::erase(jobs_, job);
  return false;
}

void StateQueue::finish(Duration patience) {
  if (is_stalled()) return;
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, patience, [&] { return jobs_.empty() && !busy_since_; });
}

bool StateQueue::is_own_thread() { return is_state_thread; }

bool StateQueue::is_stalled() {
  const std::lock_guard lock(mutex_);
  return busy_since_ && Clock::now() - *busy_since_ >= patience_;
}

bool StateQueue::is_hopeless() {
  return (state_allowance && *state_allowance <= 0ms) || is_stalled();
}

void StateQueue::set_allowance(bool is_limited) const {
  state_allowance.reset();
  if (is_limited) state_allowance = patience_;
}

}  // namespace ibmedic
