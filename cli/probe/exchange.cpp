#include "cli/probe/exchange.h"

#include <fmt/core.h>

#include <atomic>
#include <functional>
#include <random>
#include <thread>

#include "base/stored.h"
#include "model/rdma.h"

namespace ibmedic {
namespace {

using Clock = std::chrono::steady_clock;
using Operation = RcQueue::Operation;

constexpr int protocol_version = 1;
constexpr Duration step_limit = 5s;
constexpr Duration measuring_time = 300ms;
constexpr std::size_t round_trip_limit = 2000;

// The layout of the registered memory, in 64-bit words. The two words of the ping-pong each have a
// cache line of their own.
constexpr std::size_t block_words = 16 * 1024;
constexpr std::size_t outgoing = 0;
constexpr std::size_t incoming = block_words;
constexpr std::size_t ping_out = 2 * block_words;
constexpr std::size_t ping_in = ping_out + 8;
static_assert(ping_in < probe_words);
constexpr std::uint64_t end_of_pings = ~std::uint64_t{0};

// What one end tells the other after each step.
struct Message {
  std::string error;
  bool is_fault = false;
  std::string name;
  unsigned pkey = 0;
  RcAddress address;
  std::uint64_t seed = 0;
  double figure = 0;
  double gbps = 0;
};

void describe(Fields& fields, Message& message) {
  fields("error", message.error);
  fields("is_fault", message.is_fault);
  fields("name", message.name);
  fields("pkey", message.pkey);
  fields("address", message.address);
  fields("seed", message.seed);
  fields("figure", message.figure);
  fields("gbps", message.gbps);
}

class Exchange {
 public:
  Exchange(Role role, LineStream& stream) : leads_(role == Role::leader), stream_(stream) {}

  Result<Measurement> run(const std::string& name, const Result<std::unique_ptr<RcQueue>>& queue,
                          unsigned pkey) {
    Message hello{.name = name, .pkey = pkey, .seed = std::random_device()()};
    if (queue) {
      queue_ = queue->get();
      hello.address = queue_->address();
      std::mt19937_64 pattern(hello.seed);
      for (std::uint64_t& word : queue_->memory().subspan(outgoing, block_words)) word = pattern();
    }
    const auto other = tell(queue ? Outcome(done) : queue.error(), hello);
    if (!other) return other.error();
    // Both ends reach the same verdict here, so neither is left waiting.
    if (const Outcome allowed = check_partitions(pkey, other->pkey); !allowed)
      return allowed.error();
    seed_ = other->seed;

    Measurement measured{printable(other->name)};
    using Step = std::function<Outcome()>;
    const std::pair<const char*, Step> steps[] = {
        {"connecting", [&] { return queue_->connect(other->address); }},
        {"writing", [&] { return transfer(Operation::write, outgoing, incoming, block_words); }},
        {"writing", [&] { return verify(); }},
        {"reading",
         [&] {
           return transfer(Operation::read, incoming, outgoing, block_words).then([&](auto) {
             return verify();
           });
         }},
        {"the ping-pong", [&] { return leads_ ? time_round_trips() : echo_pings(); }},
        {"streaming", [&] { return leads_ ? stream_blocks() : done; }},
        {"streaming", [&] { return leads_ ? done : stream_blocks(); }}};
    for (const auto& [activity, step] : steps) {
      deadline_ = Clock::now() + step_limit;
      const Outcome outcome = step();
      const auto theirs = tell(outcome ? outcome : outcome.error().within(activity),
                               {.figure = latency_, .gbps = gbps_});
      if (!theirs) return theirs.error();
      if (!leads_) latency_ = theirs->figure;
      measured.other_ends_gbps = theirs->gbps;
    }
    measured.latency_microseconds = latency_;
    measured.gbps = gbps_;
    return measured;
  }

 private:
  // Sends this end's outcome and waits for the other end's. It fails if either end has failed.
  Result<Message> tell(const Outcome& outcome, Message message) {
    if (!outcome) {
      message.error = printable(outcome.error().message, 512);
      message.is_fault = outcome.error().cause == Cause::failed;
    }
    Json json = stored::write(message);
    json.set("version", protocol_version);
    // The result of sending is not checked, since a broken stream also fails the receive below.
    stream_.send(json.dump());
    auto theirs =
        stream_.receive(2 * step_limit).then([](const std::string& line) -> Result<Message> {
          auto parsed = from_document<Message>(line, protocol_version);
          return parsed ? parsed : invalid("the other end is no `ibmedic probe` of this version");
        });
    if (!outcome) return outcome.error();
    if (!theirs) {
      const Error& error = theirs.error();
      return error.cause == Cause::timed_out ? error : invalid(error.message);
    }
    if (theirs->error.empty()) return theirs;
    return Error{theirs->is_fault ? Cause::failed : Cause::invalid,
                 "at the other end: " + printable(theirs->error, 512)};
  }

  // This spins, since waking from a sleep would be most of the measured latency. After a while it
  // also yields, so that the other end can run on a node with one CPU.
  template <class Condition>
  Outcome wait_until(Condition holds) {
    for (int spins = 0;; ++spins) {
      const auto finished = queue_->poll();
      if (!finished) return finished.error();
      unfinished_ -= *finished;
      if (holds()) return done;
      if (spins < 64) continue;
      if (Clock::now() > deadline_)
        return failure("nothing arrived within " + format_duration(step_limit));
      std::this_thread::yield();
    }
  }

  Outcome post(Operation operation, std::size_t own, std::size_t remote, std::size_t size) {
    ++unfinished_;
    return queue_->post(operation, own, remote, size);
  }

  Outcome transfer(Operation operation, std::size_t own, std::size_t remote, std::size_t size) {
    return post(operation, own, remote, size).then([&](auto) {
      return wait_until([&] { return unfinished_ == 0; });
    });
  }

  // This also clears the block, so that the next transfer cannot pass on data that this one left.
  Outcome verify() {
    std::mt19937_64 pattern(seed_);
    std::size_t wrong = 0;
    for (std::uint64_t& word : queue_->memory().subspan(incoming, block_words))
      wrong += std::exchange(word, 0) != pattern() ? 1 : 0;
    if (wrong == 0) return done;
    return failure(fmt::format("{} of {} words arrived wrong", wrong, block_words));
  }

  std::uint64_t last_ping() { return std::atomic_ref(queue_->memory()[ping_in]).load(); }

  Outcome send_ping(std::uint64_t number) {
    queue_->memory()[ping_out] = number;
    return transfer(Operation::write, ping_out, ping_in, 1);
  }

  Outcome time_round_trips() {
    std::vector<double> times;
    const auto end = Clock::now() + measuring_time;
    while (times.size() < 3 || (times.size() < round_trip_limit && Clock::now() < end)) {
      const std::uint64_t number = times.size() + 1;
      const auto start = Clock::now();
      Outcome back = send_ping(number).then(
          [&](auto) { return wait_until([&] { return last_ping() == number; }); });
      if (!back) return back;
      times.push_back(to_seconds(Clock::now() - start));
    }
    std::sort(times.begin(), times.end());
    latency_ = times[times.size() / 2] / 2 * 1e6;
    return send_ping(end_of_pings);
  }

  Outcome echo_pings() {
    for (std::uint64_t number = 1; number <= round_trip_limit + 1; ++number) {
      Outcome step =
          wait_until([&] { return last_ping() == number || last_ping() == end_of_pings; });
      if (!step || last_ping() == end_of_pings) return step;
      if (step = send_ping(number); !step) return step;
    }
    return invalid("the other end does not stop");
  }

  Outcome stream_blocks() {
    const auto start = Clock::now();
    std::size_t sent = 0;
    // The number of writes in flight grows only as writes finish, so that a slow device is not left
    // with seconds of queued work at the end.
    while (Clock::now() < start + measuring_time) {
      const int window = static_cast<int>(std::min<std::size_t>(RcQueue::depth, 1 + sent / 4));
      Outcome step = post(Operation::write, outgoing, incoming, block_words).then([&](auto) {
        return wait_until([&] { return unfinished_ < window; });
      });
      if (!step) return step;
      ++sent;
    }
    Outcome drained = wait_until([&] { return unfinished_ == 0; });
    gbps_ = static_cast<double>(sent * block_words * 64) / to_seconds(Clock::now() - start) / 1e9;
    return drained;
  }

  const bool leads_;
  LineStream& stream_;
  RcQueue* queue_ = nullptr;
  std::uint64_t seed_ = 0;  // of the other end's pattern
  int unfinished_ = 0;
  Clock::time_point deadline_;
  double latency_ = 0;
  double gbps_ = 0;
};

}  // namespace

Outcome check_partitions(unsigned own_pkey, unsigned other_pkey) {
  if (own_pkey == 0 || other_pkey == 0) return done;
  if ((own_pkey | full_member_bit) != (other_pkey | full_member_bit)) {
    return invalid(fmt::format("the two ends use different partitions, with the P_Keys {} and {}",
                               pkey_text(own_pkey), pkey_text(other_pkey)));
  }
  if (((own_pkey | other_pkey) & full_member_bit) != 0) return done;
  return invalid(fmt::format(
      "both ends have only limited P_Keys ({}), and limited members cannot talk to each other; "
      "probe with a peer that is a full member",
      pkey_text(own_pkey)));
}

Result<Measurement> run_exchange(Role role, LineStream& stream, const std::string& own_name,
                                 const Result<std::unique_ptr<RcQueue>>& queue, unsigned pkey) {
  return Exchange(role, stream).run(own_name, queue, pkey);
}

}  // namespace ibmedic
