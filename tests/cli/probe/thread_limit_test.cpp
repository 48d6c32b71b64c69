#include <pthread.h>

#include "cli/probe/hosts/rendezvous.h"
#include "cli/probe/probe.h"
#include "cli/tasks.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// While it lives, each new thread would need a stack that is larger than any address space.
class NoNewThreads {
 public:
  NoNewThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, std::size_t{1} << 60);
    pthread_setattr_default_np(&huge);
    pthread_attr_destroy(&huge);
  }
  ~NoNewThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

}  // namespace

TEST_CASE("A loopback probe that gets no thread gives no verdict on RDMA") {
  const NoNewThreads limit;
  const Assessment assessment = judge_probe(probe_in_loopback({{"a", "a"}}), {});
  CHECK(assessment.status == Status::unknown);
  CHECK_THAT(assessment.checks.at(0).unknown_because, Contains("cannot start a thread"));
}

TEST_CASE("A probe that gets no thread tells its peer so") {
  const auto streams = *make_stream_pair();
  streams.second->send(R"({"version": 1})");
  const NoNewThreads limit;
  CHECK(probe_port({"a", "a"}, Role::leader, streams.first).error().cause == Cause::invalid);
  CHECK_THAT(streams.second->receive(1min).or_empty(), Contains("cannot start a thread"));
}

TEST_CASE("A host that gets no thread to answer the others takes no part") {
  const auto listener = listen_for_streams({"127.0.0.1", 0});
  const NoNewThreads limit;
  CHECK_THAT(error_of(probing::run_rendezvous({.names = {"a", "b"}}, **listener)),
             Contains("cannot start a thread"));
}

TEST_CASE("Parallel work is all done by the caller if it gets no thread") {
  std::vector<std::size_t> seen;
  const NoNewThreads limit;
  in_parallel(3, 8, [&](std::size_t index) { seen.push_back(index); });
  CHECK(seen == std::vector<std::size_t>{0, 1, 2});
}

}  // namespace ibmedic
