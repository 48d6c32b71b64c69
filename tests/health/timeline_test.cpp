#include <fmt/core.h>

#include "base/stored.h"
#include "health/timeline/follow.h"
#include "health/timeline/stored_timeline.h"
#include "support/test.h"

namespace ibmedic {
namespace {

constexpr KernelRule cable_pulled{"", KernelEventKind::warning, "pulled", "",
                                  CableState::unplugged};
constexpr KernelRule card_failed{"", KernelEventKind::fault, "failed", ""};
constexpr KernelRule card_started{"", KernelEventKind::start, "started", ""};

// One active port, on clocks that the test moves.
class WatchedNode {
 public:
  WatchedNode() {
    snapshot.taken_at = {WallTime(1'800'000'000s), 24h};
    snapshot.system.boot_id = std::string("first");
    Port first{.number = 1,
               .link_layer = std::string(infiniband_layer),
               .state = PortState::active,
               .rate = Rate{400},
               .counters = Counters{{{"link_downed", 5}}},
               .hardware_counters =
                   Counters{{{"req_transport_retries_exceeded", 0}, {"packet_seq_err", 0}}}};
    snapshot.devices = std::vector<Device>{{.name = "mlx5_0",
                                            .pci_address = std::string("0000:11:00.0"),
                                            .registration = 1,
                                            .ports = std::vector{first}}};
    snapshot.kernel_events = KernelEvents();
    look();
  }

  Device& device() { return snapshot.devices->front(); }
  Port& port() { return device().ports->front(); }
  std::uint64_t& downs() { return port().counters->values[0].value; }
  std::uint64_t& retries() { return port().hardware_counters->values[0].value; }
  std::uint64_t& lost_packets() { return port().hardware_counters->values[1].value; }
  void set_link(bool is_up) { port().state = is_up ? PortState::active : PortState::down; }
  void hold(const Strings& names) {
    Holders& holders = (snapshot.workloads = Workloads())->by_device["mlx5_0"];
    for (const std::string& name : names) holders.named.push_back({WorkloadKind::slurm, name});
  }
  void reboot(Duration outage, Duration uptime) {
    snapshot.system.boot_id = *snapshot.system.boot_id + "+";
    snapshot.taken_at = {snapshot.taken_at.wall + outage + uptime, uptime};
    snapshot.kernel_events = KernelEvents();
    downs() = 0;
  }
  void log(const KernelRule& rule, Duration stamp, std::uint64_t count = 1) {
    snapshot.kernel_events = KernelEvents{{.pci_address = "0000:11:00.0",
                                           .rule = &rule,
                                           .count = count,
                                           .line = "the line",
                                           .stamp = stamp}};
  }

  // The kinds of the new events, with their counts. The look goes through its stored form.
  std::string look(Duration later = 15s) {
    snapshot.taken_at = snapshot.taken_at + later;
    const Look before = *stored.look;
    events = follow_node(*stored.look, {snapshot, {}, {}, 3min});
    has_changed = *stored.look != before;
    stored.look = *from_document<Look>(to_document(*stored.look, 1), 1);
    Strings kinds;
    for (const Event& event : events) {
      stored.add(event);
      kinds.push_back(std::string(name_of(event.kind)) +
                      (event.count > 1 ? fmt::format("*{}", event.count) : ""));
    }
    return join(kinds, " ");
  }

  Snapshot snapshot;
  StoredTimeline stored{.look = Look()};
  Events events;
  bool has_changed = false;
};

Event made_up_event(const std::string& subject, EventKind kind, Duration steady) {
  return {.kind = kind,
          .time = WallTime(1'800'000'000s) + steady,
          .after = WallTime(1'800'000'000s) + steady - 15s,
          .subject = subject,
          .message = subject + " (to leaf07-rail3-su02 port 12) came up at 400 Gb/s (4X NDR).",
          .workloads = {"4711"},
          .card = "0000:11:00.0",
          .peer = "leaf07-rail3-su02 port 12",
          .steady = steady};
}

// Adds as the recorder does, with the events of both files in `older` and `recent`.
struct TwoFiles {
  void add(const Event& event) {
    recent.add(event);
    const Events overflow = recent.overflow();
    if (overflow.empty()) return;
    older.events = merge_events(older.events, overflow);
    trim_events(older.events, bytes);
    recent.events.erase(recent.events.begin(), recent.events.begin() + std::ssize(overflow));
  }
  Events of(const std::string& subject) const {
    Events all = merge_events(older.events, recent.events);
    std::erase_if(all, [&](const Event& event) { return event.subject != subject; });
    return all;
  }

  std::size_t bytes = 0;
  StoredTimeline older;
  StoredTimeline recent;
};

}  // namespace

TEST_CASE("The counter tells what a link did between two looks") {
  WatchedNode node;
  node.downs() += 2;
  CHECK(node.look() == "link_down*2 link_up*2");
  CHECK(node.events[0].time - *node.events[0].after == 15s);
  CHECK(node.look().empty());
  CHECK(!node.has_changed);

  node.downs() += 2;
  node.set_link(false);
  CHECK(node.look() == "link_up link_down*2");
  ++node.downs();
  node.set_link(true);
  CHECK(node.look() == "link_down link_up*2");
}

TEST_CASE("A fall that the counter shows late is told once") {
  WatchedNode node;
  node.set_link(false);
  CHECK(node.look() == "link_down");
  ++node.downs();
  node.set_link(true);
  CHECK(node.look() == "link_up");
}

TEST_CASE("Every fall is told once, whenever the looks come") {
  Dice dice(17);
  WatchedNode node;
  std::uint64_t falls = 0;
  std::uint64_t told = 0;
  bool is_up = true;
  bool told_up = true;
  for (int round = 0; round < 200; ++round) {
    for (auto turns = dice.below(4); turns > 0; --turns) {
      if (std::exchange(is_up, !is_up)) ++falls;
    }
    node.set_link(is_up);
    node.downs() = 5 + falls;
    const bool is_blind = dice.one_in(5);
    if (is_blind) node.port().state = failure("no answer");
    node.look();
    for (const Event& event : node.events) {
      told_up = event.kind == EventKind::link_up;
      told += told_up ? 0 : event.count;
    }
    REQUIRE((is_blind ? node.events.empty() : told == falls && told_up == is_up));
  }
}

TEST_CASE("A reset, a reload and another source of counters are no bounce") {
  WatchedNode node;
  node.downs() = 0;
  CHECK(node.look().empty());
  node.port().counter_source = CounterSource::mad;
  node.downs() = 9;
  CHECK(node.look().empty());

  ++node.device().registration;
  ++node.downs();
  node.set_link(false);
  CHECK(node.look().empty());
  node.set_link(true);
  CHECK(node.look().empty());

  ++node.device().registration;
  node.set_link(false);
  CHECK(node.look().empty());
  CHECK(node.look(2min) == "link_down");
  CHECK_THAT(node.events[0].message, Contains("has not come back"));
}

TEST_CASE("A bounce that a look could not see gets the whole interval") {
  WatchedNode node;
  const Counters counters = *std::exchange(node.port().counters, failure("no answer"));
  CHECK(node.look().empty());
  node.port().counters = counters;
  ++node.downs();
  CHECK(node.look() == "link_down link_up");
  CHECK(node.events[0].time - *node.events[0].after == 30s);
}

TEST_CASE("A management function has no link events") {
  WatchedNode node;
  node.device().role = DeviceRole::switch_management;
  node.set_link(false);
  CHECK(node.look().empty());
}

TEST_CASE("An event has the jobs of both looks, and a reboot those that it ended") {
  WatchedNode node;
  node.hold({"4711"});
  CHECK(node.look().empty());
  CHECK(node.has_changed);
  node.hold({"4712"});
  ++node.retries();
  CHECK(node.look() == "transport_errors");
  CHECK(node.events[0].workloads == Strings{"4712", "4711"});

  const WallTime last_look = node.snapshot.taken_at.wall;
  node.reboot(5min, 20s);
  node.hold({});
  node.set_link(false);
  CHECK(node.look(0s) == "reboot");
  CHECK(node.events[0].workloads == Strings{"4712"});
  CHECK(node.events[0].after == last_look);
  CHECK(node.events[0].time == last_look + 5min);
  node.set_link(true);
  node.port().rate = Rate{200};
  CHECK(node.look() == "rate_changed");
  CHECK(node.events[0].after == last_look);
  CHECK(node.events[0].workloads.empty());
}

TEST_CASE("A kernel's line has its own time, and gives it to the link") {
  WatchedNode node;
  const Instant before = node.snapshot.taken_at;
  node.log(cable_pulled, before.steady + 4s);
  ++node.downs();
  CHECK(node.look() == "kernel_event link_down link_up");
  for (const Event& event : {node.events[0], node.events[1]})
    CHECK((event.time == before.wall + 4s && !event.after));
  CHECK(node.events[0].subject == "mlx5_0");
  CHECK_THAT(node.events[0].message, Contains("the line"));
  CHECK(node.events[2].after == before.wall + 4s);
  CHECK(node.look().empty());

  // The log's clock has drifted, so its time cannot be right.
  node.log(card_failed, before.steady - 1min, 3);
  CHECK(node.look() == "kernel_event*3");
  CHECK(node.events[0].time - *node.events[0].after == 15s);

  node.reboot(1min, 1min);
  node.log(card_started, 5s);
  CHECK(node.look() == "reboot");
}

TEST_CASE("Packets that are lost all the time are summed up, and an ended connection never waits") {
  WatchedNode node;
  int writes = 0;
  for (int look = 0; look < 240; ++look) {
    ++node.lost_packets();
    node.look();
    writes += node.has_changed ? 1 : 0;
  }
  CHECK(writes < 20);
  ++node.retries();
  CHECK(node.look() == "transport_errors");
  std::uint64_t total = 0;
  for (const Event& event : node.stored.events) {
    const std::string_view rise = split(event.message, '+').back();
    total += *parse_decimal(rise.substr(0, rise.size() - 1));
  }
  CHECK(total == 240);
}

TEST_CASE("Steps of the wall clock leave the order and the intervals alone") {
  WatchedNode node;
  for (const Duration step : {0h, -5h, 9000h, -9000h}) {
    node.snapshot.taken_at.wall += step;
    node.set_link(!node.port().active());
    node.look();
    CHECK(node.events[0].time - *node.events[0].after == 15s);
  }
  node.reboot(-48h, 1min);
  CHECK(node.look() == "reboot");
  CHECK(node.events[0].after <= node.events[0].time);
  Strings kinds;
  for (const Event& event : merge_events({}, node.stored.events))
    kinds.emplace_back(name_of(event.kind));
  CHECK(join(kinds, " ") == "link_down link_up link_down link_up reboot");
}

TEST_CASE("A storm is folded, keeps its count, and ends") {
  WatchedNode node;
  for (int look = 0; look < 200; ++look) {
    ++node.downs();
    node.look();
  }
  const Events& events = node.stored.events;
  CHECK(events.size() < 70);
  std::uint64_t falls = 0;
  for (const Event& event : events) falls += event.kind == EventKind::link_down ? event.count : 0;
  CHECK(falls == 200);
  CHECK(events.back().kind == EventKind::link_up);
  CHECK(events.back().time == node.snapshot.taken_at.wall);
  CHECK(events.back().time - *events.back().after == 15s * events.back().count);

  ++node.downs();
  node.look(20min);
  CHECK(events.back().count == 1);
}

TEST_CASE("A storm pushes out no other subject's past, and the files keep their bound") {
  TwoFiles files{.bytes = 300'000};
  Duration now = 0s;
  for (int event = 0; event < 100; ++event)
    files.add(made_up_event("mlx5_1:1", EventKind::link_up, now += 1h));
  // At this pace nothing is folded.
  for (int event = 0; event < 2000; ++event)
    files.add(made_up_event("mlx5_0:1", EventKind::link_up, now += 6min));
  CHECK(files.of("mlx5_1:1").size() == 100);
  CHECK(files.of("mlx5_0:1").back().steady == now);

  for (int event = 0; event < 2000; ++event)
    files.add(made_up_event(fmt::format("rxe{}:1", event), EventKind::link_up, now += 1s));
  CHECK(to_document(files.older, 1).size() <= files.bytes);
  CHECK(files.of("rxe1700:1").size() == 1);
}

TEST_CASE("Thirty days with a hundred events in each are kept whole") {
  TwoFiles files{.bytes = StoredTimeline::older_bytes};
  for (int event = 0; event < 3000; ++event) {
    files.add(made_up_event(fmt::format("mlx5_{}:1", event % 8), EventKind::link_up,
                            event * Duration(24h) / 100));
  }
  CHECK(files.older.events.size() + files.recent.events.size() == 3000);
  const std::size_t size = to_document(files.older, 1).size() + to_document(files.recent, 1).size();
  CAPTURE(size);
  CHECK(size < 5'000'000);
}

TEST_CASE("Of a damaged file, each event is kept whose own text is whole") {
  WatchedNode node;
  node.hold({"\"id\": {\"}"});
  for (int look = 0; look < 10; ++look) {
    ++node.downs();
    node.look();
  }
  const std::string text = to_document(node.stored, 1);
  const StoredTimeline whole = salvage_timeline(text);
  CHECK(whole.events == node.stored.events);
  CHECK(whole.look == node.stored.look);

  Dice dice(5);
  for (int round = 0; round < 50; ++round) {
    const std::size_t at = dice.below(text.size());
    const StoredTimeline holed = salvage_timeline(std::string(text).replace(at, 100, 100, '\0'));
    REQUIRE(holed.events.size() >= 18);
    for (const Event& event : holed.events) REQUIRE(contains(whole.events, event));
    const std::string start = text.substr(0, at);
    const auto ended =
        std::count_if(whole.events.begin(), whole.events.end(), [&](const Event& event) {
          return text.find('}', text.find("steady_ms",
                                          text.find(fmt::format("\"id\": {},", event.id)))) < at;
        });
    REQUIRE(std::ssize(salvage_timeline(start).events) == ended);
  }
}

}  // namespace ibmedic
