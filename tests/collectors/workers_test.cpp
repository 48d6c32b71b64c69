#include "collectors/workers.h"

#include <atomic>
#include <future>
#include <thread>

#include "support/test.h"

namespace ibmedic {
namespace {

// Readers that hang do so until this is opened.
struct Firmware {
  std::promise<void> recovery;
  std::shared_future<void> recovered = recovery.get_future().share();
  std::atomic<std::size_t> hanging = 0;
};

class CountedReader : public Reader {
 public:
  CountedReader(Lane lane, std::shared_ptr<Firmware> hangs_on)
      : Reader(nullptr, "counted"), hangs_on_(std::move(hangs_on)) {
    set_lane(std::move(lane));
  }

  Parts read(const Round& /*round*/) override {
    if (!hangs_on_) return {};
    ++hangs_on_->hanging;
    hangs_on_->recovered.wait();
    return {};
  }
  bool store(Snapshot& /*snapshot*/) override { return true; }
  void store_stuck(Snapshot& /*snapshot*/, const Error& /*error*/,
                   Duration /*stuck_for*/) override {}

 private:
  std::shared_ptr<Firmware> hangs_on_;
};

struct ReaderPool {
  Workers workers;
  std::shared_ptr<Firmware> firmware = std::make_shared<Firmware>();
  Reader::Parts readers;

  void add_sound(std::size_t count, const Lane& lane = {}) {
    while (count-- > 0) readers.push_back(std::make_shared<CountedReader>(lane, nullptr));
  }
  void add_hanging(std::size_t count, const Lane& lane = {}) {
    while (count-- > 0) readers.push_back(std::make_shared<CountedReader>(lane, firmware));
  }

  Workers::Runs run_for(Duration time) {
    return workers.run(readers, {}, std::chrono::steady_clock::now() + time);
  }
  void run_until_hanging(std::size_t count) {
    while (firmware->hanging < count) run_for(200ms);
  }
  void recover() {
    firmware->recovery.set_value();
    while (finished_in(run_for(1h)) < readers.size()) std::this_thread::sleep_for(1ms);
  }

  static std::size_t finished_in(const Workers::Runs& runs) {
    return std::count_if(runs.begin(), runs.end(),
                         [](const auto& entry) { return entry.second.finished.has_value(); });
  }
  static std::size_t waiting_in(const Workers::Runs& runs, Workers::Wait wait) {
    return std::count_if(runs.begin(), runs.end(),
                         [&](const auto& entry) { return entry.second.wait == wait; });
  }
};

}  // namespace

TEST_CASE_METHOD(ReaderPool, "A card that hangs keeps one thread, whatever functions it has",
                 "[workers]") {
  add_hanging(128, {"hung"});
  add_hanging(1, {"hung", true});
  add_sound(1, {"sound", true});
  add_sound(128, {"sound"});
  run_until_hanging(1);
  // Nothing waits for the card any more, or this would take an hour.
  const Workers::Runs runs = run_for(1h);
  CHECK(finished_in(runs) == 129);
  CHECK(waiting_in(runs, Workers::Wait::for_lane) == 128);
  CHECK(firmware->hanging == 1);
  recover();
}

TEST_CASE_METHOD(ReaderPool, "One virtual function that hangs costs the others nothing",
                 "[workers]") {
  add_sound(1, {"card", true});
  add_hanging(1, {"card"});
  add_sound(127, {"card"});
  run_until_hanging(1);
  CHECK(finished_in(run_for(1h)) == 128);
  recover();
}

TEST_CASE_METHOD(ReaderPool,
                 "Virtual functions that all hang keep two threads, and spare their card",
                 "[workers]") {
  add_sound(1, {"card", true});
  add_hanging(128, {"card"});
  run_until_hanging(2);
  CHECK(run_for(1h).at(readers[0].get()).finished);
  CHECK(firmware->hanging == 2);
  recover();
}

TEST_CASE_METHOD(ReaderPool, "However many reads hang, the threads are bounded", "[workers]") {
  add_hanging(200);
  run_until_hanging(Workers::most_threads);
  CHECK(waiting_in(run_for(200ms), Workers::Wait::for_thread) == 200 - Workers::most_threads);
  CHECK(firmware->hanging == Workers::most_threads);
  recover();
}

}  // namespace ibmedic
