// The probe's verdict on a card that damages or loses data, which soft RoCE never does.
#include "cli/probe/probe.h"

#include <atomic>
#include <future>

#include "support/memory_host.h"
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

Assessment probe_with(Flaw flaw, unsigned own_pkey = 0, unsigned far_pkey = 0) {
  auto own = std::make_unique<MemoryQueue>(flaw);
  auto far = std::make_unique<MemoryQueue>(Flaw::none);
  own->other = far.get();
  far->other = own.get();
  const Result<std::unique_ptr<RcQueue>> leader(std::move(own));
  const Result<std::unique_ptr<RcQueue>> follower(std::move(far));
  const auto streams = *make_stream_pair();
  auto there = std::async(std::launch::async, [&] {
    return run_exchange(Role::follower, *streams.second, "b", follower, far_pkey);
  });
  const auto here = run_exchange(Role::leader, *streams.first, "a", leader, own_pkey);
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

TEST_CASE("Partitions that keep two ends apart give no verdict on RDMA") {
  CHECK(probe_with(Flaw::none, 0x7fff, 0xffff).status == Status::ok);
  const auto [own, far, cause] = GENERATE(table<unsigned, unsigned, std::string>(
      {{0x7fff, 0x7fff, "only limited P_Keys"}, {0x8001, 0xffff, "different partitions"}}));
  const Assessment assessment = probe_with(Flaw::breaks, own, far);
  CHECK(assessment.status == Status::unknown);
  CHECK_THAT(assessment.checks.at(0).unknown_because, Contains(cause));
}

TEST_CASE("The probe takes a port's P_Key and CPUs, and limited keys end a loopback") {
  MemoryHost host;
  host.write("/sys/class/infiniband/mlx5_0/device/local_cpulist", std::string("2-4,9\n"));
  const Port port{.number = 1,
                  .state = PortState::active,
                  .pkeys = std::vector<PartitionKey>{{1, 0x7fff}, {2, 0x0001}}};
  Report report{std::make_shared<Config>()};
  report.snapshot.devices = std::vector<Device>{{.name = "mlx5_0", .ports = std::vector{port}}};
  const auto ports = *choose_ports(host, report, {"mlx5_0"});
  CHECK(ports.at(0).settings->pkey_index == 1);
  CHECK(ports.at(0).settings->local_cpus == std::vector<unsigned>{2, 3, 4, 9});
  const Assessment assessment = judge_probe(probe_in_loopback(ports), {});
  CHECK(assessment.status == Status::unknown);
  CHECK_THAT(assessment.checks.at(0).unknown_because, Contains("only limited P_Keys (0x7fff)"));
}

TEST_CASE("A stranger on the probe's port gives no verdict on RDMA") {
  const auto streams = *make_stream_pair();
  streams.second->send(GENERATE(as<std::string>(), "GET / HTTP/1.1", R"({"ports": 100000})",
                                std::string(9000, 'x')));
  CHECK(probe_with_peer({{"a", "a"}}, Role::follower, streams.first).error().cause ==
        Cause::invalid);
}

}  // namespace ibmedic
