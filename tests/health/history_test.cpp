#include "health/history.h"

#include "base/stored.h"
#include "health/check.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// One active port, on a clock that the test moves.
class Bench {
 public:
  Bench() {
    snapshot_.taken_at.steady = 24h;
    snapshot_.system.boot_id = std::string("first");
    Port port{.number = 1,
              .link_layer = std::string(infiniband_layer),
              .state = PortState::active,
              .rate = Rate{400},
              .counters = Counters{{{"link_downed", 0}, {"symbol_error", 0}}}};
    snapshot_.devices = std::vector<Device>{
        {.name = "mlx5_0", .pci_address = std::string("0000:11:00.0"), .ports = std::vector{port}}};
    look(0s);
  }

  std::uint64_t& downs() { return counters()[0].value; }
  std::uint64_t& symbol_errors() { return counters()[1].value; }
  Device& device() { return snapshot_.devices->front(); }
  Port& port() { return device().ports->front(); }
  void show_interface(std::uint64_t changes, const std::string& state, bool switched_on = true) {
    snapshot_.ipoib = std::vector<IpoibInterface>{{.name = "ib0",
                                                   .device = "mlx5_0",
                                                   .port = 1,
                                                   .operational_state = state,
                                                   .administratively_up = switched_on,
                                                   .carrier_changes = changes}};
  }
  bool flaps() { return has_text(look(1s), "link_flapping"); }
  Snapshot& snapshot() { return snapshot_; }
  HealthSettings& settings() { return settings_; }
  const History& history() const { return history_; }
  void reboot(Duration off_for) {
    snapshot_.system.boot_id = *snapshot_.system.boot_id + " again";
    snapshot_.taken_at = {snapshot_.taken_at.wall + off_for, 0s};
    downs() = symbol_errors() = 0;
  }

  // The checks that fire. The history goes through its stored form each time.
  std::string look(Duration later) {
    snapshot_.taken_at = snapshot_.taken_at + later;
    history_.advance(snapshot_, settings_);
    history_ = *from_document<History>(to_document(history_, 1), 1);
    Strings checks;
    for (const Finding& finding : assess(snapshot_, history_, settings_).findings)
      checks.push_back(finding.check);
    return join(checks, " ");
  }

 private:
  std::vector<Counter>& counters() {
    return snapshot_.devices->front().ports->front().counters->values;
  }

  Snapshot snapshot_;
  History history_;
  HealthSettings settings_;
};

}  // namespace

TEST_CASE("A flapping link is told of for a quarter of an hour, and can flap again") {
  Bench bench;
  for (const char* found : {"", "", "link_flapping"}) {
    bench.look(20min);
    ++bench.downs();
    CHECK(bench.look(15s) == found);
  }
  CHECK(bench.look(14min) == "link_flapping");
  CHECK(bench.look(1min).empty());
  ++bench.downs();
  CHECK(bench.look(15s) == "link_flapping");
}

TEST_CASE("Falls that are far apart are no flapping") {
  Bench bench;
  for (int fall = 0; fall < 20; ++fall) {
    bench.look(31min);
    ++bench.downs();
    CHECK(bench.look(15s).empty());
  }
  SECTION("nor are those of a week in which nobody looked") {
    bench.downs() += 20;
    CHECK(bench.look(168h).empty());
  }
}

TEST_CASE("IPoIB's carrier shows flaps only where link_downed cannot") {
  Bench bench;
  const std::string port = GENERATE("physical", "virtual", "saturated", "without counters");
  if (port == "virtual") bench.device().hca_type = std::string("MT4124");
  if (port == "saturated") bench.downs() = 255;
  if (port == "without counters") bench.port().counters = {};
  bench.show_interface(2, "up");
  bench.look(2h);
  bench.look(2h);
  CHECK_FALSE(bench.flaps());
  bench.show_interface(8, "up");
  CHECK(bench.flaps() == (port != "physical"));
}

TEST_CASE("An interface that is switched off and on is no flap, on a virtual function too") {
  Bench bench;
  bench.device().hca_type = std::string("MT4124");
  for (std::uint64_t changes = 2; changes < 20; changes += 2) {
    bench.show_interface(changes, "up");
    CHECK_FALSE(bench.flaps());
    bench.show_interface(changes + 1, "down", false);
    CHECK_FALSE(bench.flaps());
  }
}

TEST_CASE("A driver reload is no flap, whichever of its stages the collections see") {
  Dice dice(33);
  for (int round = 0; round < 40; ++round) {
    Bench bench;
    if (dice.one_in(2)) bench.device().hca_type = std::string("MT4124");
    const bool by_mad = dice.one_in(2);  // then only an active port has counters
    std::uint64_t downs = 0;
    bool has_flapped = false;
    const auto stage = [&](PortState state, bool is_seen) {
      bench.port().state = state;
      bench.port().counters = Counters{{{"link_downed", downs}}};
      if (by_mad && state != PortState::active) bench.port().counters = {};
      if (is_seen) has_flapped |= bench.flaps();
    };
    bench.device().registration = 1;
    bench.show_interface(2, "up");
    stage(PortState::active, true);
    for (int reload = 0; reload < 12; ++reload) {
      ++downs;
      bench.show_interface(3, "down");
      stage(PortState::down, dice.one_in(2));
      const auto devices = std::exchange(*bench.snapshot().devices, {});
      bench.snapshot().ipoib->clear();
      if (dice.one_in(2)) bench.look(1s);
      bench.snapshot().devices = devices;
      ++bench.device().registration;
      stage(PortState::down, dice.one_in(2));
      bench.show_interface(0, "down");
      stage(PortState::init, dice.one_in(2));
      stage(PortState::active, dice.one_in(2));
      bench.show_interface(2, "up");
      stage(PortState::active, true);
    }
    REQUIRE_FALSE(has_flapped);
    downs += 3;
    stage(PortState::active, true);
    REQUIRE(has_flapped);
  }
}

TEST_CASE("Errors are a rate, and age out of the window") {
  Bench bench;
  for (int minute = 0; minute < 60; ++minute) {
    bench.symbol_errors() += 20;  // 0.83e-12 at 400 Gb/s
    CHECK(bench.look(1min).empty());
  }
  bench.symbol_errors() += 1000;
  CHECK(bench.look(15s) == "link_errors");
  CHECK(bench.look(9min) == "link_errors");
  CHECK(bench.look(1min + 1s).empty());
}

TEST_CASE("Neither the wall clock nor a look that was overtaken changes a verdict") {
  Bench bench;
  bench.downs() += 2;
  bench.look(15s);
  bench.downs() = 0;
  CHECK(bench.look(-1s).empty());
  bench.downs() = 2;
  CHECK(bench.look(2s).empty());
  ++bench.downs();
  bench.snapshot().taken_at.wall += 1000h;
  CHECK(bench.look(1s) == "link_flapping");
}

TEST_CASE("A reboot is known by the clock where there is no boot id") {
  Bench bench;
  bench.snapshot().system.boot_id = {};
  bench.downs() += 3;
  CHECK(bench.look(15s) == "link_flapping");
  CHECK(bench.look(-23h).empty());
}

TEST_CASE("Flaps outlast a reboot, and age while the node is off") {
  Bench bench;
  bench.look(1min);
  bench.downs() += 3;
  REQUIRE(bench.look(15s) == "link_flapping");
  SECTION("for a short time") {
    bench.reboot(5min);
    CHECK(bench.look(1min) == "link_flapping");
    bench.reboot(5min);
    CHECK(bench.look(3min) == "link_flapping");
    CHECK(bench.look(1min).empty());
    ++bench.downs();
    CHECK(bench.look(15s) == "link_flapping");
  }
  SECTION("for a day") {
    bench.reboot(24h);
    CHECK(bench.look(1min).empty());
    ++bench.downs();
    CHECK(bench.look(15s).empty());
  }
  SECTION("with a wall clock that comes up in the past") {
    bench.reboot(-1000h);
    CHECK(bench.look(1min) == "link_flapping");
    CHECK(bench.look(15min).empty());
  }
}

TEST_CASE("A lower value from a look that overlapped the last is no reset") {
  Bench bench;
  bench.downs() = 200;
  bench.look(1000h);
  bench.snapshot().collectors = {{.name = "infiniband", .success = true, .seconds = 2}};
  ++bench.downs();
  CHECK(bench.look(1min).empty());
  --bench.downs();
  CHECK(bench.look(1s).empty());
  ++bench.downs();
  CHECK(bench.look(1min).empty());
  bench.downs() = 100;
  CHECK(bench.look(1min) == "link_flapping");
}

TEST_CASE("A config with short windows takes no rise from one with long ones") {
  Bench bench;
  bench.downs() += 3;
  bench.look(15s);
  const Thresholds usual = bench.settings().thresholds;
  bench.settings().thresholds.flap_window = bench.settings().thresholds.flap_clear_after = 1s;
  CHECK(bench.look(1min).empty());
  bench.settings().thresholds = usual;
  CHECK(bench.flaps());
}

TEST_CASE("Two devices on one PCI function never share a record") {
  Bench bench;
  Device twin = bench.device();
  twin.name = "smi0";
  twin.role = GENERATE(DeviceRole::fabric, DeviceRole::subnet_management);
  twin.ports->front().counters->values[0].value = 40;
  bench.snapshot().devices->push_back(twin);
  for (int look = 0; look < 3; ++look) CHECK_FALSE(bench.flaps());
  REQUIRE(bench.history().ports.size() == 1);
  CHECK(bench.history().ports.begin()->second.device == "mlx5_0");
}

TEST_CASE("The record of a device that turns out to be for management is dropped") {
  Bench bench;
  REQUIRE(bench.history().ports.size() == 1);
  bench.device().role = GENERATE(DeviceRole::switch_management, DeviceRole::subnet_management);
  bench.look(1s);
  CHECK(bench.history().ports.empty());
}

TEST_CASE("Across resets and wraps, no more is counted than really happened") {
  Dice dice(31);
  for (int round = 0; round < 300; ++round) {
    const bool wraps = dice.one_in(2);
    const bool has_resets = dice.one_in(2);
    constexpr std::uint64_t top = std::uint64_t{1} << 32;
    // A reset from the very top cannot be told from a wrap.
    std::uint64_t value = wraps && !has_resets ? top - dice.below(50'000) - 1 : dice.below(60'000);
    std::uint64_t happened = 0;
    CounterTrack track;
    track.follow(value, 0s, wraps);
    for (int step = 1; step <= 100; ++step) {
      const std::uint64_t errors = dice.below(1000);
      happened += errors;
      value = has_resets && dice.one_in(10) ? dice.below(errors + 1) : (value + errors) % top;
      track.add(track.follow(value, step * 15s, wraps));
      REQUIRE(track.rises.size() <= CounterTrack::rise_limit);
      REQUIRE(track.since(step * 10s) <= track.since(0s));
    }
    REQUIRE(track.since(0s) <= happened);
    if (!has_resets) REQUIRE(track.since(0s) == happened);
  }
  CHECK(rise_between(65535, 3, false) == 3);
  CHECK(rise_between(0xffff'fff0, 3, false) == 3);
}

TEST_CASE("A damaged history is refused, or judged without harm") {
  Bench bench;
  History history;
  const HealthSettings settings;
  for (int look = 0; look < 3; ++look) {
    bench.downs() += 2;
    bench.look(1min);
    history.advance(bench.snapshot(), settings);
  }
  const std::string text = to_document(history, 1);
  Dice dice(32);
  int accepted = 0;
  for (int round = 0; round < 1500; ++round) {
    auto damaged = from_document<History>(dice.damaged(text), 1);
    if (!damaged) continue;
    ++accepted;
    damaged->advance(bench.snapshot(), settings);
    REQUIRE(assess(bench.snapshot(), *damaged, settings).result_of("port_down") != nullptr);
  }
  CHECK(accepted > 0);
}

}  // namespace ibmedic
