// The probe's verdict on a card that damages or loses data, which soft RoCE never does.
#include "cli/probe/probe.h"

#include <atomic>
#include <future>

#include "support/test.h"

namespace ibmedic {
namespace {

enum class Flaw { none, damages_writes, loses_reads, breaks };

class MemoryQueue : public RcQueue {
 public:
  explicit MemoryQueue(Flaw flaw) : flaw_(flaw) {}
  MemoryQueue* other = nullptr;

  RcAddress address() const override { return {}; }
  std::span<std::uint64_t> memory() override { return memory_; }
  Outcome connect(const RcAddress& /*remote*/) override { return done; }

  Outcome post(Operation operation, std::size_t own, std::size_t remote,
               std::size_t size) override {
    ++finished_;
    if (operation == Operation::read) {
      if (flaw_ != Flaw::loses_reads) std::copy_n(&other->memory_[remote], size, &memory_[own]);
      return done;
    }
    for (std::size_t index = 0; index < size; ++index)
      std::atomic_ref(other->memory_[remote + index]) = memory_[own + index];
    if (flaw_ == Flaw::damages_writes) other->memory_[remote + size - 1] ^= 1;
    return done;
  }

  Result<int> poll() override {
    if (flaw_ == Flaw::breaks) return failure("transport retry counter exceeded");
    return std::exchange(finished_, 0);
  }

 private:
  Flaw flaw_;
  int finished_ = 0;
  std::vector<std::uint64_t> memory_ = std::vector<std::uint64_t>(probe_words);
};

Assessment probe_with(Flaw flaw) {
  auto own = std::make_unique<MemoryQueue>(flaw);
  auto far = std::make_unique<MemoryQueue>(Flaw::none);
  own->other = far.get();
  far->other = own.get();
  const Result<std::unique_ptr<RcQueue>> leader(std::move(own));
  const Result<std::unique_ptr<RcQueue>> follower(std::move(far));
  const auto streams = *make_stream_pair();
  auto there = std::async(std::launch::async, [&] {
    return run_exchange(Role::follower, *streams.second, "b", follower);
  });
  const auto here = run_exchange(Role::leader, *streams.first, "a", leader);
  CHECK(there.get().failed() == here.failed());
  return judge_probe({{{"a", "a"}, here}}, {});
}

}  // namespace

TEST_CASE("The probe passes only data that arrives unchanged") {
  CHECK(probe_with(Flaw::none).status == Status::ok);
  CHECK(probe_with(Flaw::damages_writes).findings.at(0).observed ==
        "at the other end: writing: 1 of 16384 words arrived wrong");
  CHECK(probe_with(Flaw::loses_reads).findings.at(0).observed ==
        "reading: 16384 of 16384 words arrived wrong");
  CHECK(probe_with(Flaw::breaks).status == Status::critical);
}

TEST_CASE("A stranger on the probe's port gives no verdict on RDMA") {
  const auto streams = *make_stream_pair();
  streams.second->send(GENERATE(as<std::string>(), "GET / HTTP/1.1", R"({"ports": 100000})",
                                std::string(9000, 'x')));
  CHECK(probe_with_peer({{"a", "a"}}, Role::follower, streams.first).error().cause ==
        Cause::invalid);
}

}  // namespace ibmedic
