#include "collectors/workers.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "host/process/threads.h"

namespace ibmedic {
namespace {

using Clock = std::chrono::steady_clock;

// If readers are still waiting after this time, more threads are set to work.
constexpr Duration patience = 20ms;
// More threads than this are started only while no reader returns at all.
constexpr std::size_t threads_for_slow_reads = 16;
// One virtual function that hangs costs the others nothing. Two are taken for their card's fault.
constexpr std::size_t followers_of_a_lane = 2;

}  // namespace

struct Workers::Shared : std::enable_shared_from_this<Shared> {
  struct Busy {
    const Reader* reader;
    Lane lane;
    Deadline since;
  };
  using Queue = std::deque<std::shared_ptr<Reader>>;

  std::mutex mutex;
  std::condition_variable progress;
  std::vector<Busy> busy;
  // The thread that has worked last is woken first, since its memory is the warmest.
  std::vector<std::condition_variable*> idle;
  std::size_t threads = 0;
  std::size_t starting = 0;
  bool closed = false;

  // These belong to the run in progress.
  std::shared_ptr<const Round> round;
  Queue queue;
  std::map<std::string, Queue> followers;  // by lane; no queue is empty
  Runs runs;
  std::size_t reading = 0;
  std::size_t returned = 0;
  Deadline deadline;

  auto find_busy(const Reader* reader) {
    return std::find_if(busy.begin(), busy.end(),
                        [&](const Busy& each) { return each.reader == reader; });
  }

  void enqueue(const Reader::Parts& readers) {
    for (const auto& reader : readers) {
      Run& run = runs[reader.get()];
      if (const auto stuck = find_busy(reader.get()); stuck != busy.end()) {
        run.started = stuck->since;
      } else if (const Lane& lane = reader->lane(); lane.name.empty() || lane.leads) {
        queue.push_back(reader);
      } else {
        followers[lane.name].push_back(reader);
      }
    }
  }

  bool is_open(const std::string& lane) const {
    std::size_t ahead = 0;
    for (const Busy& each : busy) {
      if (each.lane.name != lane) continue;
      if (each.lane.leads || Clock::now() - each.since < patience) return false;
      ++ahead;
    }
    return ahead < followers_of_a_lane;
  }

  // How many threads could begin to read now.
  std::size_t work_at_hand() const {
    return queue.size() + std::count_if(followers.begin(), followers.end(),
                                        [&](const auto& lane) { return is_open(lane.first); });
  }

  // Followers come last, so that a card that hangs is met by its leader.
  std::shared_ptr<Reader> take_next() {
    const auto take_from = [](Queue& readers) {
      auto reader = std::move(readers.front());
      readers.pop_front();
      return reader;
    };
    if (!queue.empty()) return take_from(queue);
    for (auto lane = followers.begin(); lane != followers.end(); ++lane) {
      if (!is_open(lane->first)) continue;
      auto reader = take_from(lane->second);
      if (lane->second.empty()) followers.erase(lane);
      return reader;
    }
    return nullptr;
  }

  bool is_done() const { return reading == 0 && work_at_hand() == 0; }

  // If no thread can be started, those that exist do the work.
  void add_thread() {
    if (threads == most_threads || !start_thread([self = shared_from_this()] { self->work(); }))
      return;
    ++threads;
    ++starting;
  }

  void set_to_work(std::size_t count) {
    for (count -= std::min(count, starting); count > 0; --count) {
      if (idle.empty()) {
        add_thread();
      } else {
        idle.back()->notify_one();
        idle.pop_back();
      }
    }
  }

  void read(Reader& reader, std::unique_lock<std::mutex>& lock) {
    const auto own_round = round;
    Run& run = runs[&reader];
    run.started = Clock::now();
    busy.push_back({&reader, reader.lane(), *run.started});
    ++reading;
    lock.unlock();
    Reader::Parts parts = reader.read(*own_round);
    lock.lock();
    busy.erase(find_busy(&reader));
    if (own_round != round) return;
    enqueue(parts);
    run.finished = Clock::now();
    run.parts = std::move(parts);
    ++returned;
    --reading;
  }

  void work() {
    std::condition_variable call;
    std::unique_lock lock(mutex);
    --starting;
    for (;;) {
      while (const auto reader = take_next()) read(*reader, lock);
      if (reading == 0) progress.notify_all();
      if (closed || idle.size() >= threads_at_rest) break;
      idle.push_back(&call);
      call.wait(lock, [&] { return !contains(idle, &call); });
    }
    --threads;
  }

  // Returns the runs as they stand, with a reason for each reader that has not begun.
  Runs explained(Runs all) const {
    for (const auto& reader : queue) all[reader.get()].wait = Wait::for_thread;
    for (const auto& [lane, readers] : followers) {
      const Wait wait = is_open(lane) ? Wait::for_thread : Wait::for_lane;
      for (const auto& reader : readers) all[reader.get()].wait = wait;
    }
    return all;
  }
};

Workers::Workers() : shared_(std::make_shared<Shared>()) {
  const std::lock_guard lock(shared_->mutex);
  shared_->set_to_work(threads_at_rest);
}

Workers::~Workers() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  for (std::condition_variable* call : std::exchange(shared_->idle, {})) call->notify_one();
}

Workers::Runs Workers::run(const Reader::Parts& readers, const Round& round, Deadline deadline) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  shared.round = std::make_shared<const Round>(round);
  shared.deadline = deadline;
  shared.enqueue(readers);
  shared.set_to_work(1);

  const auto over = [&] {
    return shared.is_done() || shared.threads == 0 || Clock::now() >= shared.deadline;
  };
  while (
      !shared.progress.wait_until(lock, std::min(shared.deadline, Clock::now() + patience), over)) {
    const bool is_stalled = std::exchange(shared.returned, 0) == 0;
    if (!is_stalled && shared.reading >= threads_for_slow_reads) continue;
    shared.set_to_work(std::min(shared.work_at_hand(), std::max<std::size_t>(shared.reading, 1)));
  }
  Runs runs = shared.explained(std::exchange(shared.runs, {}));
  shared.round = nullptr;
  shared.queue.clear();
  shared.followers.clear();
  shared.reading = 0;
  return runs;
}

Workers::Runs Workers::so_far() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->explained(shared_->runs);
}

}  // namespace ibmedic
