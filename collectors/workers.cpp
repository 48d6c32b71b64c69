#include "collectors/workers.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace ibmedic {
namespace {

using Clock = std::chrono::steady_clock;

// If readers are still queued after this time, more threads are started.
constexpr Duration patience = 20ms;

}  // namespace

struct Workers::Shared : std::enable_shared_from_this<Shared> {
  std::mutex mutex;
  std::condition_variable work_waiting;
  std::condition_variable progress;
  std::deque<std::shared_ptr<Reader>> queue;
  std::map<const Reader*, Deadline> running;
  bool has_idle_thread = false;
  bool closed = false;

  // These belong to the run in progress.
  std::shared_ptr<const Round> round;
  Runs runs;
  std::size_t unfinished = 0;
  Deadline deadline;

  void enqueue(const Reader::Parts& readers) {
    for (const auto& reader : readers) {
      Run& run = runs[reader.get()];
      if (const auto stuck = running.find(reader.get()); stuck != running.end()) {
        run.started = stuck->second;
      } else {
        queue.push_back(reader);
        ++unfinished;
      }
    }
  }

  void start_threads(std::size_t count) {
    try {
      while (count-- > 0) std::thread([self = shared_from_this()] { self->work(); }).detach();
    } catch (const std::system_error&) {
      // No more threads can be started. The readers that stay in the queue are reported as timed
      // out.
    }
  }

  void run_next(std::unique_lock<std::mutex>& lock) {
    const auto reader = std::move(queue.front());
    queue.pop_front();
    const auto own_round = round;
    runs[reader.get()].started = running[reader.get()] = Clock::now();
    lock.unlock();
    Reader::Parts parts = reader->read(*own_round);
    lock.lock();
    running.erase(reader.get());
    if (own_round != round) return;
    enqueue(parts);
    runs[reader.get()].finished = Clock::now();
    runs[reader.get()].parts = std::move(parts);
    if (--unfinished == 0) progress.notify_all();
  }

  void work() {
    std::unique_lock lock(mutex);
    for (;;) {
      while (!queue.empty()) run_next(lock);
      if (has_idle_thread || closed) return;
      has_idle_thread = true;
      work_waiting.wait(lock, [&] { return !queue.empty() || closed; });
      has_idle_thread = false;
    }
  }
};

Workers::Workers() : shared_(std::make_shared<Shared>()) {}

Workers::~Workers() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->work_waiting.notify_all();
}

Workers::Runs Workers::run(const Reader::Parts& readers, const Round& round, Deadline deadline) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  shared.round = std::make_shared<const Round>(round);
  shared.deadline = deadline;
  shared.enqueue(readers);
  shared.start_threads(shared.has_idle_thread ? 0 : 1);
  shared.work_waiting.notify_one();

  const auto over = [&] { return shared.unfinished == 0 || Clock::now() >= shared.deadline; };
  std::size_t reinforcements = 1;
  while (
      !shared.progress.wait_until(lock, std::min(shared.deadline, Clock::now() + patience), over)) {
    if (shared.queue.empty()) continue;
    shared.work_waiting.notify_one();
    reinforcements = std::min(reinforcements, shared.queue.size());
    shared.start_threads(std::exchange(reinforcements, reinforcements * 2));
  }
  shared.round = nullptr;
  shared.queue.clear();
  shared.unfinished = 0;
  return std::exchange(shared.runs, {});
}

void Workers::hurry(Deadline deadline) {
  const std::lock_guard lock(shared_->mutex);
  shared_->deadline = std::min(shared_->deadline, deadline);
}

}  // namespace ibmedic
