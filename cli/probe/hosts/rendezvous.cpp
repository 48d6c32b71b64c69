#include "cli/probe/hosts/rendezvous.h"

#include <condition_variable>
#include <list>
#include <mutex>
#include <random>
#include <thread>

#include "cli/probe/hosts/rails.h"
#include "cli/probe/probe.h"
#include "cli/tasks.h"

namespace ibmedic::probing {
namespace {

// How many hosts are called, or answered, at once.
constexpr std::size_t call_limit = 64;

std::chrono::steady_clock::time_point from_now(Duration later) {
  return std::chrono::steady_clock::now() + later;
}

bool has_passed(std::chrono::steady_clock::time_point time) { return from_now(0ms) >= time; }

struct PeerHost {
  enum class State { awaited, present, dropped };

  State state = State::awaited;
  std::string reason;  // why the last call failed
  int failed_calls = 0;
  HostReport report;
  bool has_our_results = false;
  bool has_left = false;
  std::map<std::size_t, bool> passed;  // by this host's port, for each test with it

  bool is_awaited() const { return state == State::awaited; }
  bool takes_part() const { return state == State::present && report.refusal.empty() && !has_left; }
  void drop(std::string why) {
    state = State::dropped;
    reason = std::move(why);
  }
};

class Rendezvous {
 public:
  explicit Rendezvous(const Participant& participant)
      : self_(participant),
        roster_hash_(stable_hash(join(participant.names, ","))),
        own_(participant.offer),
        hosts_(participant.names.size()) {
    own_.is_final = refuses();
    hosts_[self_.own].drop("it is this host");
  }

  Result<HostReports> run(StreamListener& listener) {
    auto answering = start_task<void>([&] { answer_calls(listener); });
    if (!answering) return answering.error();
    await_peers();
    if (!refuses()) {
      lead_tests();
      share_results();
    }
    is_over_ = true;
    answering->get();

    HostReports reports;
    for (const PeerHost& host : hosts_) {
      reports.push_back(host.state == PeerHost::State::dropped ? invalid(host.reason)
                                                               : Result(host.report));
    }
    reports[self_.own] = own_;
    return reports;
  }

 private:
  using Filter = std::function<bool(const PeerHost&)>;
  using Lock = std::unique_lock<std::mutex>;

  bool refuses() const { return !self_.offer.refusal.empty(); }

  // Calls those that are `wanted` again and again, until none is left or the time is up. Returns
  // with the lock, so that the caller can give up on the rest.
  Lock keep_calling(const Filter& wanted, Duration patience) {
    const auto deadline = from_now(patience);
    const auto is_done = [&] { return std::none_of(hosts_.begin(), hosts_.end(), wanted); };
    for (bool is_first = true;; is_first = false) {
      std::vector<std::size_t> chosen;
      Lock lock(mutex_);
      for (const std::size_t host : partners_in_order(self_.own, hosts_.size())) {
        if (wanted(hosts_[host])) chosen.push_back(host);
      }
      lock.unlock();
      in_parallel(chosen.size(), call_limit, [&](std::size_t index) {
        if (is_still(wanted, chosen[index]) && (is_first || !has_passed(deadline)))
          call(chosen[index], MessageKind::news, {});
      });
      lock.lock();
      changed_.wait_until(lock, std::min(deadline, from_now(self_.timeouts.recall)), is_done);
      if (is_done() || has_passed(deadline)) return lock;
    }
  }

  bool is_still(const Filter& wanted, std::size_t host) {
    const Lock lock(mutex_);
    return wanted(hosts_[host]);
  }

  void await_peers() {
    const Timeouts& timeouts = self_.timeouts;
    const Duration wait =
        refuses() ? std::min(timeouts.arrival, timeouts.answer) : timeouts.arrival;
    const Lock lock = keep_calling(&PeerHost::is_awaited, wait);
    for (PeerHost& host : hosts_) {
      if (host.is_awaited())
        host.drop("it did not come within " + format_duration(wait) + " (" + host.reason + ")");
    }
  }

  void share_results() {
    {
      const Lock lock(mutex_);
      own_.tests = std::move(led_);
      own_.is_final = true;
    }
    const auto is_unsettled = [](const PeerHost& host) {
      return host.takes_part() && !(host.has_our_results && host.report.is_final);
    };
    // Another host may have started as late as this one's wait allowed, and waited as long itself.
    const Duration wait = self_.timeouts.arrival + self_.timeouts.tests;
    const Lock lock = keep_calling(is_unsettled, wait);
    for (PeerHost& host : hosts_) {
      if (host.takes_part() && !host.report.is_final)
        host.drop("it did not finish within " + format_duration(wait));
    }
  }

  HostMessage message_to(const std::string& name, MessageKind kind) const {
    return {kind, self_.names[self_.own], name, roster_hash_, "", own_};
  }

  void take_news(PeerHost& host, const HostReport& report) {
    if (host.state == PeerHost::State::dropped) return;
    host.state = PeerHost::State::present;
    host.failed_calls = 0;
    // Two calls can cross, so an older report can come after the final one.
    if (!host.report.is_final) host.report = report;
    changed_.notify_all();
  }

  // A host that leaves is dropped only if it has not given its results.
  void take_failure(PeerHost& host, const Error& error) {
    constexpr int tries = 2;
    if (host.state == PeerHost::State::dropped) return;
    host.reason = error.message;
    const bool is_lasting = error.cause == Cause::invalid;
    if (host.is_awaited()) {
      if (is_lasting) host.drop(error.message);
    } else if (is_lasting || ++host.failed_calls >= tries) {
      host.has_left = true;
      if (!host.report.is_final)
        host.drop("it left before it had finished (" + error.message + ")");
    }
    changed_.notify_all();
  }

  Result<HostMessage> checked_reply(const HostMessage& reply, std::size_t host) const {
    if (reply.from != self_.names[host]) return invalid("its address leads to " + reply.from);
    if (reply.kind == MessageKind::no) return invalid("it says that " + reply.reason);
    return reply;
  }

  struct Answered {
    MessageKind kind;
    SharedStream stream;
  };

  Result<Answered> call(std::size_t host, MessageKind kind, const std::vector<PortPair>& pairs) {
    const auto stream = self_.call(host);
    Lock lock(mutex_);
    HostMessage message = message_to(self_.names[host], kind);
    lock.unlock();
    message.pairs = pairs;
    const auto reply = stream.then([&](const SharedStream& open) {
      // A stream that cannot send also fails to receive, which says more.
      send_message(*open, message);
      return receive_message(*open, self_.timeouts.answer, is_over_).then([&](const auto& got) {
        return checked_reply(got, host);
      });
    });
    lock.lock();
    if (!reply) {
      take_failure(hosts_[host], reply.error());
      return reply.error();
    }
    hosts_[host].has_our_results |= message.report.is_final;
    take_news(hosts_[host], reply->report);
    return Answered{reply->kind, *stream};
  }

  // Tests that those hosts have led count too, so that no two ports are tested twice.
  bool wants_partner(std::size_t port, std::span<const std::size_t> asked) const {
    std::size_t tried = 0;
    std::size_t passed = 0;
    for (const std::size_t host : asked) {
      const auto found = hosts_[host].passed.find(port);
      if (found == hosts_[host].passed.end()) continue;
      ++tried;
      passed += found->second ? 1 : 0;
    }
    return passed < partners_wanted && tried < partners_tried;
  }

  std::vector<PortPair> pairs_with(std::size_t host, std::span<const std::size_t> asked) const {
    const PeerHost& partner = hosts_[host];
    if (!partner.takes_part()) return {};
    auto pairs = match_rails(own_.ports, partner.report.ports);
    std::erase_if(pairs, [&](const PortPair& pair) {
      return own_.ports[pair.leader].trouble || partner.report.ports[pair.follower].trouble ||
             partner.passed.contains(pair.leader) || !wants_partner(pair.leader, asked);
    });
    return pairs;
  }

  // The caller must have set `is_in_test_`.
  void run_tests(std::size_t host, const std::vector<PortPair>& pairs, Role role,
                 const SharedStream& stream) {
    for (const PortPair& pair : pairs) {
      const std::size_t port = role == Role::leader ? pair.leader : pair.follower;
      const Result<Measurement> measured = self_.test(port, role, stream);
      const Lock lock(mutex_);
      hosts_[host].passed[port] = static_cast<bool>(measured);
      if (role == Role::leader) led_.push_back(record_of(host, pair, measured));
      if (ends_stream(measured)) return;
    }
  }

  static PairTest record_of(std::size_t host, const PortPair& pair,
                            const Result<Measurement>& measured) {
    if (!measured) return {host, pair, Trouble::of(measured.error())};
    const PairTest test{
        host, pair, {}, measured->gbps, measured->other_ends_gbps, measured->latency_microseconds};
    // The other hosts reject a whole report with impossible figures, so those are not passed on.
    return test.has_figures() ? test : PairTest{host, pair, {"the other end gave no figures"}};
  }

  // Returns false if either host is in another test, or the call is worth another try.
  bool try_to_lead(std::size_t host, std::span<const std::size_t> asked) {
    Lock lock(mutex_);
    const auto pairs = pairs_with(host, asked);
    if (pairs.empty()) return true;
    if (std::exchange(is_in_test_, true)) return false;
    lock.unlock();
    const auto answered = call(host, MessageKind::test, pairs);
    const bool is_agreed = answered && answered->kind == MessageKind::news;
    if (is_agreed) run_tests(host, pairs, Role::leader, answered->stream);
    lock.lock();
    is_in_test_ = false;
    return is_agreed;
  }

  void lead_tests() {
    const auto deadline = from_now(self_.timeouts.tests);
    const auto partners = partners_in_order(self_.own, hosts_.size());
    // A random pause keeps two hosts from calling each other at the same moment again.
    std::minstd_rand generator(std::random_device{}());
    for (std::size_t turn = 0; turn < partners.size() && !has_passed(deadline); ++turn) {
      // A host that is always in another test is passed over, and leaves time for the next ones.
      const auto given_up = std::min(deadline, from_now(self_.timeouts.tests / 3));
      while (!try_to_lead(partners[turn], std::span(partners).first(turn)) && !has_passed(given_up))
        std::this_thread::sleep_for(Duration(std::uniform_int_distribution(10, 200)(generator)));
    }
  }

  void answer_calls(StreamListener& listener) {
    std::list<std::future<void>> answers;
    while (!is_over_) {
      answers.remove_if([](const std::future<void>& each) {
        return each.wait_for(0ms) == std::future_status::ready;
      });
      const auto stream = answers.size() < call_limit ? listener.accept(100ms) : failure("full");
      if (!stream) {
        if (stream.error().cause != Cause::timed_out) std::this_thread::sleep_for(10ms);
        continue;
      }
      try {
        answers.push_back(std::async(std::launch::async, [this, stream] { answer(*stream); }));
      } catch (const std::system_error&) {
        // At the thread limit the connection is closed, and its caller tries again.
      }
    }
  }

  // Returns why the caller is turned away, if it is.
  std::string objection_to(const HostMessage& message, std::size_t host) const {
    if (message.roster_hash != roster_hash_ || host == hosts_.size())
      return "it was given another list of hosts";
    if (message.to != self_.names[self_.own] || host == self_.own) return "it is another host";
    if (hosts_[host].state == PeerHost::State::dropped) return "it has gone on without this host";
    const auto is_unknown = [&](const PortPair& pair) {
      return pair.follower >= own_.ports.size();
    };
    if (std::any_of(message.pairs.begin(), message.pairs.end(), is_unknown))
      return "it has no such port";
    return {};
  }

  void answer(const SharedStream& stream) {
    const auto message = receive_message(*stream, self_.timeouts.answer, is_over_);
    if (!message) return;
    const Strings& names = self_.names;
    const auto host = static_cast<std::size_t>(
        std::find(names.begin(), names.end(), message->from) - names.begin());
    Lock lock(mutex_);
    HostMessage reply = message_to(message->from, MessageKind::news);
    reply.reason = objection_to(*message, host);
    const bool is_welcome = reply.reason.empty();
    const bool is_asked = is_welcome && message->kind == MessageKind::test;
    const bool follows = is_asked && !std::exchange(is_in_test_, true);
    if (!is_welcome) reply = {MessageKind::no, reply.from, reply.to, roster_hash_, reply.reason};
    if (is_asked && !follows) reply.kind = MessageKind::later;
    // The caller may leave as soon as it has the reply, so its news is taken first.
    if (is_welcome) take_news(hosts_[host], message->report);
    lock.unlock();

    const bool is_sent = static_cast<bool>(send_message(*stream, reply));
    if (follows && is_sent) run_tests(host, message->pairs, Role::follower, stream);
    lock.lock();
    if (follows) is_in_test_ = false;
    if (is_sent && reply.report.is_final) hosts_[host].has_our_results = true;
    changed_.notify_all();
  }

  const Participant& self_;
  const std::uint64_t roster_hash_;
  std::atomic<bool> is_over_ = false;

  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  HostReport own_;
  std::vector<PairTest> led_;
  std::vector<PeerHost> hosts_;
  bool is_in_test_ = false;
};

}  // namespace

Result<HostReports> run_rendezvous(const Participant& participant, StreamListener& listener) {
  return Rendezvous(participant).run(listener);
}

}  // namespace ibmedic::probing
