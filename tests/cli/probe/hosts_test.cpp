// The hosts are threads that meet over loopback. Only the RDMA between them is made up.
#include <fmt/core.h>

#include <future>
#include <set>

#include "cli/probe/hosts/output.h"
#include "cli/probe/hosts/rails.h"
#include "cli/probe/hosts/rendezvous.h"
#include "cli/probe/hosts/roster.h"
#include "support/test.h"

namespace ibmedic::probing {
namespace {

constexpr Duration ample = 5min;

OfferedPorts ports_in_slots(std::initializer_list<int> slots) {
  OfferedPorts ports;
  for (const int slot : slots)
    ports.push_back({fmt::format("mlx5_{}:1", ports.size()), fmt::format("slot{}", slot)});
  return ports;
}

// A port's rate is by "host slot". It is 400 if none is given, and 0 stands for a broken port.
struct Rack {
  explicit Rack(std::size_t count) {
    for (std::size_t index = 0; index < count; ++index) {
      listeners.push_back(std::move(*listen_for_streams({"127.0.0.1", 0})));
      ports.push_back(listeners.back()->port());
      names.push_back(fmt::format("n{}", index));
    }
    in_test = std::vector<std::atomic<int>>(count);
    for (std::size_t index = 0; index < count; ++index) {
      hosts.push_back({names,
                       index,
                       {.ports = ports_in_slots({0, 1, 2})},
                       {ample, ample, ample, 50ms},
                       [this](std::size_t host) { return call(host); },
                       [this, index](std::size_t port, Role /*role*/, const SharedStream& stream) {
                         return test(index, port, *stream);
                       }});
    }
  }

  Result<SharedStream> call(std::size_t host) {
    const std::lock_guard lock(mutex);
    if (unreachable.contains(host)) return unreachable[host];
    return connect_stream_once({"127.0.0.1", ports[host]}, ample);
  }

  // As a process that ends, it no longer answers.
  void leave(std::size_t host) {
    const std::lock_guard lock(mutex);
    unreachable.try_emplace(host, failure("connect: Connection refused"));
    listeners[host].reset();
  }

  Result<Measurement> test(std::size_t host, std::size_t port, LineStream& stream) {
    if (++in_test[host] > 1) ++overlaps;
    const std::string own = names[host] + " " + hosts[host].offer.ports[port].slot;
    stream.send(own);
    const auto other = stream.receive(ample);
    --in_test[host];
    if (!other) return invalid(other.error().message);
    if (split_words(own)[1] != split_words(*other)[1]) ++crossings;
    const auto rate_of = [&](const std::string& key) {
      return rates.contains(key) ? rates.at(key) : 400;
    };
    const double gbps = std::min(rate_of(own), rate_of(*other));
    if (gbps == 0) return failure("transport retry counter exceeded");
    return Measurement{*other, 1.5, gbps, gbps};
  }

  std::future<HostReports> start(std::size_t host) {
    return std::async(std::launch::async, [this, host] {
      HostReports reports = *run_rendezvous(hosts[host], *listeners[host]);
      leave(host);
      return reports;
    });
  }

  // Returns the verdict, which must be the same on each of the hosts that take part.
  HostsVerdict run(const std::set<std::size_t>& absent = {}) {
    std::map<std::size_t, std::future<HostReports>> running;
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      if (!absent.contains(host)) running[host] = start(host);
    }
    std::vector<HostsVerdict> verdicts;
    for (auto& [host, reports] : running) {
      const HostsVerdict verdict = judge_hosts(names, reports.get(), {}, 20);
      if (hosts[host].offer.refusal.empty()) verdicts.push_back(verdict);
    }
    for (const HostsVerdict& verdict : verdicts)
      CHECK(hosts_json(verdict).dump() == hosts_json(verdicts[0]).dump());
    CHECK(overlaps == 0);
    CHECK(crossings == 0);
    return verdicts[0];
  }

  Strings names;
  std::vector<int> ports;
  std::vector<std::unique_ptr<StreamListener>> listeners;
  std::vector<Participant> hosts;
  std::map<std::string, double> rates;
  std::mutex mutex;
  std::map<std::size_t, Error> unreachable;
  std::vector<std::atomic<int>> in_test;
  std::atomic<int> overlaps = 0;
  std::atomic<int> crossings = 0;
};

Strings findings_in(const HostsVerdict& verdict) {
  Strings lines;
  for (const Finding& finding : verdict.assessment.findings)
    lines.push_back(fmt::format("{} {}", name_of(finding.severity), finding.subject));
  return lines;
}

void check_that_the_rest_pass(const HostsVerdict& verdict, const std::set<std::size_t>& lost) {
  CHECK(verdict.assessment.status == Status::unknown);
  CHECK(findings_in(verdict).empty());
  for (std::size_t host = 0; host < verdict.hosts.size(); ++host) {
    CAPTURE(host, verdict.hosts[host].reason);
    CHECK(verdict.hosts[host].status == (lost.contains(host) ? Status::unknown : Status::ok));
    for (const JudgedPort& port : verdict.hosts[host].ports) CHECK(port.partners >= 2);
  }
}

HostMessage message_of(const Rack& rack, std::size_t from, std::size_t to) {
  return {MessageKind::news,
          rack.names[from],
          rack.names[to],
          stable_hash(join(rack.names, ",")),
          "",
          rack.hosts[from].offer};
}

// Stands in for a host, and gives each caller to `answer` for as long as it lives.
class Impostor {
 public:
  Impostor(StreamListener& listener, const std::function<void(LineStream&)>& answer)
      : work_(std::async(std::launch::async, [this, &listener, answer] {
          while (!is_over_) {
            if (const auto stream = listener.accept(20ms)) answer(**stream);
          }
        })) {}
  Impostor(const Impostor&) = delete;
  Impostor& operator=(const Impostor&) = delete;
  ~Impostor() { is_over_ = true; }

 private:
  std::atomic<bool> is_over_ = false;
  std::future<void> work_;
};

const std::atomic<bool> never_over = false;

// The reports of hosts with one port each, which have led these tests.
HostReports reports_of(std::size_t count,
                       const std::vector<std::pair<std::size_t, PairTest>>& led) {
  HostReports reports(count, HostReport{.ports = ports_in_slots({0}), .is_final = true});
  for (const auto& [leader, test] : led) reports[leader]->tests.push_back(test);
  return reports;
}

PairTest passed_with(std::size_t partner, double gbps, double microseconds = 1.5) {
  return {partner, {}, {}, 400, gbps, microseconds};
}

PairTest failed_with(std::size_t partner, bool is_fault = true) {
  return {partner, {}, {"at the other end: it broke", is_fault}};
}

HostsVerdict verdict_on(const HostReports& reports, const PassMarks& marks = {}) {
  Strings names{"a", "b", "c", "d"};
  names.resize(reports.size());
  return judge_hosts(names, reports, marks, 20);
}

}  // namespace

TEST_CASE("Sound hosts pass, and no two ports are tested twice", "[hosts]") {
  const auto [count, pairs] =
      GENERATE(table<std::size_t, std::size_t>({{2, 1}, {3, 3}, {4, 6}, {12, 24}}));
  const HostsVerdict verdict = Rack(count).run();
  CHECK(verdict.assessment.status == Status::ok);
  CHECK(verdict.tests.size() == 3 * pairs);
  CHECK(verdict.assessment.notes.size() == (count == 2 ? 1 : 0));
  CHECK_THAT(hosts_text(verdict, Palette(false)),
             Contains(fmt::format("OK: RDMA works between {} hosts", count)));
}

TEST_CASE("Slow and broken ports are named, and their partners are not", "[hosts]") {
  Rack rack(9);
  // Three in a row are slow, as under one bad switch.
  rack.rates = {{"n2 slot0", 190}, {"n3 slot0", 200}, {"n4 slot0", 210},
                {"n5 slot0", 330}, {"n7 slot1", 0},   {"n8 slot1", 0}};
  rack.hosts[0].offer.ports[2].trouble = {"the port is DOWN, not ACTIVE", true};
  const HostsVerdict verdict = rack.run();
  CHECK(findings_in(verdict) == Strings{"critical n0 mlx5_2:1", "critical n7 mlx5_1:1",
                                        "critical n8 mlx5_1:1", "warning n2 mlx5_0:1",
                                        "warning n3 mlx5_0:1", "warning n4 mlx5_0:1"});
  CHECK_THAT(verdict.assessment.findings[1].message, Contains("which passed with others"));
  CHECK(verdict.assessment.findings[4].message ==
        "RDMA on n3 mlx5_0:1 is slow: 200 Gb/s, where its rail has 400 Gb/s. It was as slow with "
        "n[7-8], which did better with others.");
}

TEST_CASE("A host that lacks a card keeps its other ports on their rails", "[hosts]") {
  Rack rack(4);
  rack.hosts[1].offer.ports = ports_in_slots({0, 2});
  const HostsVerdict verdict = rack.run();
  CHECK(findings_in(verdict) == Strings{"warning n1"});
  CHECK(verdict.hosts[1].ports[1].rail == 2);
  CHECK(verdict.rails[1].measured_ports == 3);
}

TEST_CASE("Hosts that are missing, silent or busy cost the others nothing", "[hosts]") {
  Rack rack(7);
  rack.leave(0);
  rack.unreachable[1] = {Cause::timed_out, "it is silent"};
  rack.unreachable[2] = invalid("its name cannot be resolved");
  rack.hosts[3].offer = {.refusal = "RDMA is in use by train.py"};
  // Every host already listens, and gets one whole call however short the wait is.
  for (Participant& host : rack.hosts) host.timeouts.arrival = 100ms;
  const HostsVerdict verdict = rack.run({0, 1, 2});
  check_that_the_rest_pass(verdict, {0, 1, 2, 3});
  CHECK(verdict.hosts[0].reason == "it did not come within 100ms (connect: Connection refused)");
  CHECK_THAT(verdict.assessment.checks.at(0).unknown_because,
             Contains("n1: it did not come within 100ms (it is silent)") &&
                 Contains("n2: its name cannot be resolved") &&
                 Contains("n3: RDMA is in use by train.py"));
}

TEST_CASE("A host that starts late, but within the wait, takes part", "[hosts]") {
  Rack rack(3);
  rack.unreachable[2] = failure("connect: Connection refused");
  std::promise<void> missed;
  std::once_flag once;
  rack.hosts[0].call = [&](std::size_t host) {
    auto stream = rack.call(host);
    if (!stream) std::call_once(once, [&] { missed.set_value(); });
    return stream;
  };
  auto first = rack.start(0);
  auto second = rack.start(1);
  missed.get_future().wait();
  {
    const std::lock_guard lock(rack.mutex);
    rack.unreachable.clear();
  }
  auto third = rack.start(2);
  for (auto* reports : {&first, &second, &third})
    CHECK(judge_hosts(rack.names, reports->get(), {}, 20).assessment.status == Status::ok);
}

TEST_CASE("A host that talks rubbish is unknown at once", "[hosts]") {
  Rack rack(4);
  const HostMessage sound = message_of(rack, 1, 0);
  using Answer = std::function<void(LineStream&)>;
  const auto saying = [](const std::string& text) -> Answer {
    return [text](LineStream& stream) { stream.send(text); };
  };
  const auto changed = [&](void (*change)(HostMessage&)) -> Answer {
    HostMessage message = sound;
    change(message);
    return [message](LineStream& stream) { send_message(stream, message); };
  };
  const std::string stranger = "it is no `ibmedic probe --hosts` of this version";
  const std::pair<Answer, std::string> cases[] = {
      {saying("HTTP/1.1 400 Bad Request\r"), stranger},
      {changed([](HostMessage& message) { message.from = "n9\033[2J"; }),
       "its address leads to " + printable("n9\033[2J")},
      {changed([](HostMessage& message) { message.report.tests = {passed_with(0, -1)}; }),
       stranger}};
  const auto& [answer, reason] = cases[GENERATE(0, 1, 2)];
  const Impostor impostor(*rack.listeners[1], [&, &answer = answer](LineStream& stream) {
    if (receive_message(stream, ample, never_over)) answer(stream);
  });
  const HostsVerdict verdict = rack.run({1});
  check_that_the_rest_pass(verdict, {1});
  CHECK(verdict.hosts[1].reason == reason);
}

TEST_CASE("A host that dies after the roll call costs the others nothing", "[hosts]") {
  Rack rack(5);
  std::set<std::string> greeted;
  const Impostor dying(*rack.listeners[2], [&](LineStream& stream) {
    const auto message = receive_message(stream, ample, never_over);
    if (message && greeted.insert(message->from).second)
      send_message(stream, message_of(rack, 2, 0));
  });
  const HostsVerdict verdict = rack.run({2});
  check_that_the_rest_pass(verdict, {2});
  CHECK(verdict.hosts[2].reason == "it left before it had finished (it has closed the connection)");
}

TEST_CASE("A host that is late, or has another list, is turned away", "[hosts]") {
  Rack rack(3);
  rack.leave(2);
  for (Participant& host : rack.hosts) host.timeouts.arrival = 100ms;
  // A host leads a test only after its roll call, and stays in it while the late one calls.
  std::promise<std::size_t> leader;
  std::promise<void> called;
  const std::shared_future<void> has_called = called.get_future();
  std::once_flag once;
  for (Participant& host : rack.hosts) {
    host.test = [&, own = host.own, usual = host.test](std::size_t port, Role role,
                                                       const SharedStream& stream) {
      if (role == Role::leader) std::call_once(once, [&] { leader.set_value(own); });
      has_called.wait();
      return usual(port, role, stream);
    };
  }
  auto first = rack.start(0);
  auto second = rack.start(1);
  const std::size_t host = leader.get_future().get();
  const auto answer_to = [&](const HostMessage& message) {
    const SharedStream stream = *rack.call(host);
    send_message(*stream, message);
    return receive_message(*stream, ample, never_over).or_empty().reason;
  };
  HostMessage late = message_of(rack, 2, host);
  const std::string to_late = answer_to(late);
  ++late.roster_hash;
  const std::string to_stranger = answer_to(late);
  called.set_value();
  CHECK(to_late == "it has gone on without this host");
  CHECK(to_stranger == "it was given another list of hosts");
  const HostsVerdict verdict = judge_hosts(rack.names, first.get(), {}, 20);
  second.get();
  CHECK(verdict.hosts[0].status == Status::ok);
  CHECK(verdict.hosts[2].status == Status::unknown);
}

TEST_CASE("A message is whole, bounded and in time, or it is refused", "[hosts]") {
  const auto [near, far] = *make_stream_pair();
  SECTION("a long one") {
    HostMessage message{.from = "a", .report = {.ports = OfferedPorts(port_count_limit, {"ü"})}};
    send_message(*far, message);
    CHECK(receive_message(*near, ample, never_over)->report.ports.size() == port_count_limit);
    message.report.ports.emplace_back();
    send_message(*far, message);
    CHECK(receive_message(*near, ample, never_over).error().cause == Cause::invalid);
  }
  SECTION("rubbish") {
    far->send(GENERATE(as<std::string>(), "", std::string(9000, 'x'),
                       "ibmedic probe --hosts 99999999999", "ibmedic probe --hosts 9000\n\n\n",
                       "ibmedic probe --hosts 2\n{}", "ibmedic probe --hosts 13\n{\"version\":2}"));
    CHECK(receive_message(*near, ample, never_over).error().cause == Cause::invalid);
  }
  SECTION("half of one") {
    far->send("ibmedic probe --hosts 20");
    CHECK(receive_message(*near, 10ms, never_over).error().cause == Cause::timed_out);
  }
}

TEST_CASE("A fault is put on a port only as far as the tests show it", "[hosts]") {
  using Led = std::vector<std::pair<std::size_t, PairTest>>;
  const auto [count, led, findings,
              words] = GENERATE(table<std::size_t, Led, Strings, std::string>({
      {3, {{0, passed_with(1, 400)}, {1, passed_with(2, 321)}, {2, passed_with(0, 320)}}, {}, ""},
      {3,
       {{0, passed_with(1, 400)}, {1, passed_with(2, 319)}, {2, passed_with(0, 300)}},
       {"warning c mlx5_0:1"},
       "as slow with a,b"},
      {3,
       {{0, passed_with(1, 400)}, {1, passed_with(2, 400, 3.1)}, {2, passed_with(0, 400, 4)}},
       {"warning c mlx5_0:1"},
       "a latency of 3.10 us, where its rail has 1.50 us"},
      {3,
       {{0, passed_with(1, 400)}, {1, passed_with(2, 400)}, {2, passed_with(0, 100)}},
       {"info c mlx5_0:1 and a mlx5_0:1"},
       "each did better with others"},
      {3,
       {{0, passed_with(1, 400)}, {1, passed_with(2, 400)}, {2, failed_with(0)}},
       {"critical c mlx5_0:1 and a mlx5_0:1"},
       "each passed with others"},
      {3,
       {{0, passed_with(1, 400)}, {1, failed_with(2)}},
       {"critical c mlx5_0:1"},
       "on c mlx5_0:1: it broke. It failed with b"},
      {2,
       {{0, failed_with(1)}},
       {"critical a mlx5_0:1", "critical b mlx5_0:1"},
       "no other test tells which end"},
      {4,
       {{0, passed_with(1, 400)}, {2, passed_with(3, 100)}},
       {"warning c mlx5_0:1", "warning d mlx5_0:1"},
       "the fault may be theirs"},
  }));
  const HostsVerdict verdict = verdict_on(reports_of(count, led));
  REQUIRE(findings_in(verdict) == findings);
  if (!findings.empty()) CHECK_THAT(verdict.assessment.findings[0].message, Contains(words));
}

TEST_CASE("A port without a test that counts is unknown", "[hosts]") {
  HostReports reports = reports_of(4, {{0, passed_with(1, 400)},
                                       {1, failed_with(2, false)},
                                       {0, failed_with(3)},
                                       {0, passed_with(77, 1)}});
  reports[3] = invalid("it left");
  const HostsVerdict verdict = verdict_on(reports);
  CHECK(findings_in(verdict).empty());
  CHECK(verdict.assessment.checks.at(0).unknown_because == "d: it left; c mlx5_0:1: it broke");
  CHECK(verdict_on(reports_of(2, {})).assessment.checks.at(0).unknown_because ==
        "a,b mlx5_0:1: it had no partner on its rail");
}

TEST_CASE("Pass marks find what is slow on every host", "[hosts]") {
  const HostReports reports = reports_of(2, {{0, passed_with(1, 100)}});
  CHECK(verdict_on(reports, {100, 1.5}).assessment.status == Status::ok);
  CHECK(findings_in(verdict_on(reports, {.least_gbps = 101})).size() == 2);
  CHECK(findings_in(verdict_on(reports, {.most_microseconds = 1.4})).size() == 2);
}

TEST_CASE("Rails are matched by slot, then by name, then by order", "[hosts]") {
  using Pairs = std::vector<PortPair>;
  CHECK(match_rails(ports_in_slots({0, 1, 2}), ports_in_slots({1, 2})) == Pairs{{1, 0}, {2, 1}});
  CHECK(match_rails(ports_in_slots({0, 1, 2}), ports_in_slots({1, 2, 3})) == Pairs{{1, 0}, {2, 1}});
  CHECK(match_rails({{"ib0"}, {"ib1"}}, {{"ib1"}}) == Pairs{{1, 0}});
  CHECK(match_rails({{"rxe0"}, {"rxe1"}}, {{"mlx5_0"}, {"mlx5_1"}}) == Pairs{{0, 0}, {1, 1}});
}

TEST_CASE("Every host reads a list alike, and finds itself in it", "[hosts]") {
  const auto names_in = [](const std::string& list) {
    const auto roster = parse_roster(list, default_probe_port);
    Strings names;
    for (const ListedHost& host : roster.or_empty()) names.push_back(host.name);
    return roster ? join(names, " ") : roster.error().message;
  };
  CHECK(names_in("N10,n[1-2],n2:10316,n_3:99") == "n1 n2 n10 n_3:99");
  CHECK_THAT(names_in("n1,N1"), Contains("has 1 host, and must have from 2 to 1024"));
  CHECK_THAT(names_in("n[1-1025]"), Contains("has 1025 hosts"));
  CHECK_THAT(names_in(""), Contains("has 0 hosts"));
  CHECK_THAT(names_in("n1,n2:0"), Contains("is not a host"));

  Roster roster = *parse_roster("a,b-ib,c.example.org,d:1,d:2", default_probe_port);
  for (std::size_t index = 0; index < roster.size(); ++index)
    roster[index].address = fmt::format("192.0.2.{}", std::min<std::size_t>(index, 3));
  const auto own = [&](const Strings& names, const std::string& address = "",
                       const std::optional<HttpAddress>& listen = {}) {
    const auto found =
        find_own_host(roster, {listen, names, [&](const auto& each) { return each == address; }});
    return found ? roster[*found].name : found.error().message;
  };
  CHECK(own({"A.example.org"}) == "a");
  CHECK(own({"c", "a"}) == "c.example.org");
  CHECK(own({"b"}, "192.0.2.1") == "b-ib");
  CHECK(own({"a"}, "", HttpAddress{"192.0.2.1", default_probe_port}) == "b-ib");
  CHECK(own({"d"}, "", HttpAddress{every_address, 2}) == "d:2");
  CHECK_THAT(own({"d"}), Contains("could be any of"));
  CHECK_THAT(own({"c.elsewhere.org"}), Contains("is not in the list"));
  CHECK(listening_address(roster[0], {}).host == every_address);
  CHECK(listening_address(parse_roster("192.0.2.[1-2]", 9)->at(1), {}).text() == "192.0.2.2:9");
}

}  // namespace ibmedic::probing
