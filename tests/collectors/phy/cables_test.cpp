// What takes hours or weeks, and what ibsim cannot show. tests/program/test_cables.py has the rest.
#include <fmt/core.h>

#include <set>
#include <thread>

#include "collectors/phy/by_ethtool.h"
#include "collectors/phy/cable_poller.h"
#include "collectors/phy/module_eeprom.h"
#include "health/check.h"
#include "support/memory_host.h"
#include "support/test.h"

namespace ibmedic {
namespace {

constexpr unsigned card_lid = 9;
constexpr unsigned switch_lid = 2;

void put_number(std::string& bytes, std::size_t offset, std::size_t size, std::uint64_t value) {
  for (std::size_t at = offset + size; at > offset; value >>= 8)
    bytes[--at] = static_cast<char>(value);
}

// The firmware of both ends of a 400 Gb/s link. It is not read while a test changes it.
class CableHost : public MemoryHost {
 public:
  struct End {
    double bits = 1e12;
    double raw_errors = 0;
    double raw_ratio = 1e-9;
    std::uint64_t symbol_errors = 0;
    unsigned microwatts = 2000;
    std::string serial = "first";
  };
  std::map<unsigned, End> ends{{card_lid, {}}, {switch_lid, {}}};
  unsigned local_port = 23;
  std::function<std::optional<Error>(const MadQuery&)> fault;
  std::vector<std::pair<Duration, MadQuery>> queries;

  void pass(Duration time) {
    advance(time);
    for (auto& [lid, end] : ends) {
      end.bits += 400e9 * to_seconds(time);
      end.raw_errors += 400e9 * to_seconds(time) * end.raw_ratio;
    }
  }

  std::vector<Duration> times_of(unsigned lid, PortRegister page) const {
    std::vector<Duration> times;
    for (const auto& [time, query] : queries) {
      if (query.lid == lid && query.page == page) times.push_back(time);
    }
    return times;
  }

  Outcome load_mad_library() override { return done; }
  Result<std::unique_ptr<MadPort>> open_mad_port(const std::string& /*device*/,
                                                 unsigned /*port*/) override {
    return std::unique_ptr<MadPort>(std::make_unique<Firmware>(*this));
  }

 private:
  struct Firmware : MadPort {
    explicit Firmware(CableHost& owner) : host(owner) {}
    Result<std::string> get(const MadQuery& query, Duration /*timeout*/) override {
      return host.answer_register(query);
    }
    CableHost& host;
  };

  Result<std::string> answer_register(const MadQuery& query) {
    queries.emplace_back(now().steady, query);
    if (const auto error = fault ? fault(query) : std::nullopt) return *error;
    const auto request = request_for(query.page, query.port, query.numbering);
    if (!request) return request.error();
    std::string bytes(request->index.begin(), request->index.end());
    bytes.resize(220);
    const End& end = ends.at(query.lid);
    if (query.page == PortRegister::general_info) put_number(bytes, 124, 4, 1 << 20);
    if (query.page == PortRegister::port_number && query.port == local_port) bytes[3] = 12;
    if (query.page == PortRegister::statistics) {
      put_number(bytes, 8 + 0x08, 8, static_cast<std::uint64_t>(end.bits));
      put_number(bytes, 8 + 0x10, 8, end.symbol_errors);
      put_number(bytes, 8 + 0x28, 8, static_cast<std::uint64_t>(end.raw_errors));
    }
    if (query.page == PortRegister::module_in_microwatts) {
      bytes.replace(8 + 0x3c, end.serial.size(), end.serial);
      put_number(bytes, 8 + 0x4c, 2, 50 * 256);
      put_number(bytes, 8 + 0x50, 8, std::uint64_t{end.microwatts} << 48 | 0x07d0'07d0'07d0);
      put_number(bytes, 8 + 0x88, 4, 5000 << 16 | 100);
    }
    return bytes;
  }
};

struct CableRig {
  std::shared_ptr<CableHost> host = std::make_shared<CableHost>();
  CablePoller poller{host};
  std::shared_ptr<RdmaAccess> access = std::make_shared<RdmaAccess>();
  CableTarget target{.subject = "mlx5_0:1",
                     .identity = "card/1",
                     .device = "mlx5_0",
                     .number = 1,
                     .is_up = true,
                     .has_nvidia_driver = true,
                     .rate = {400, 4, "NDR"},
                     .lid = card_lid,
                     .link_fingerprint = "first",
                     .far_end = FarEndTarget{"leaf/12", 12, {switch_lid, true, true}}};
  HealthSettings health;
  History history;
  Snapshot snapshot;
  Assessment assessment;

  CableRig() {
    Port port{.number = 1};
    port.state = PortState::active;
    port.physical_state = PhysicalState::link_up;
    port.link_layer = std::string(infiniband_layer);
    port.rate = target.rate;
    Device device{.name = "mlx5_0"};
    device.ports = std::vector{port};
    snapshot.devices = std::vector{device};
  }

  // As `serve` does it, but the read that a collection has started ends before the next.
  void run_for(Duration time, Duration step = 15s) {
    for (; time > 0s; time -= step) {
      host->pass(step);
      const Round round{host->now(), std::make_shared<CollectorSettings>(), false, access};
      Strings problems;
      snapshot.taken_at = round.now;
      snapshot.cables = poller.follow({target}, round, problems);
      while (round.settings.use_count() > 1) std::this_thread::yield();
      std::atomic_thread_fence(std::memory_order_acquire);
      history.advance(snapshot, health);
    }
    assessment = assess(snapshot, history, health);
  }

  const CableView& cable() const { return snapshot.cables->at("mlx5_0:1"); }
  std::vector<Finding> findings() const {
    std::vector<Finding> found = assessment.findings;
    std::erase_if(found, [](const Finding& finding) { return finding.subject != "mlx5_0:1"; });
    return found;
  }
  Finding only_finding() const {
    REQUIRE(findings().size() == 1);
    return findings()[0];
  }
};

std::vector<Duration> gaps_between(const std::vector<Duration>& times) {
  std::vector<Duration> gaps;
  for (std::size_t index = 1; index < times.size(); ++index)
    gaps.push_back(times[index] - times[index - 1]);
  return gaps;
}

const Error lost_on_the_cable{Cause::timed_out, "no answer"};

}  // namespace

TEST_CASE_METHOD(CableRig, "A cable is read at an uneven pace, with 11 queries for the switch",
                 "[phy]") {
  run_for(1min);
  host->queries.clear();
  run_for(4h);
  const auto reads = host->times_of(switch_lid, PortRegister::statistics);
  const auto gaps = gaps_between(reads);
  const std::set<Duration> distinct(gaps.begin(), gaps.end());
  CHECK((distinct.size() > 1 && *distinct.begin() >= 225s && *distinct.rbegin() <= 375s));
  CHECK(host->queries.size() == (10 + 11) * reads.size());
}

TEST_CASE_METHOD(CableRig, "A link's event brings a read soon, and flaps at most one a minute",
                 "[phy]") {
  std::set<Duration> waits;
  for (int event = 0; event < 20; ++event) {
    run_for(2min);
    if (event % 2 == 0) {
      target.link_fingerprint += "x";
    } else {
      target.is_up = false;
      run_for(1s, 1s);
      target.is_up = true;
    }
    const Duration happened = host->now().steady;
    run_for(1s, 1s);
    CHECK(cable().local.obstacle == CableObstacle::not_read);
    run_for(32s, 1s);
    CHECK(cable().local.is_read());
    waits.insert(cable().local.read_at.steady - happened);
  }
  CHECK((waits.size() > 1 && *waits.begin() >= 10s && *waits.rbegin() <= 31s));

  host->queries.clear();
  for (int flap = 0; flap < 600; ++flap) {
    target.link_fingerprint = std::to_string(flap);
    run_for(2s, 2s);
  }
  const auto gaps = gaps_between(host->times_of(switch_lid, PortRegister::general_info));
  CHECK((gaps.size() > 5 && *std::min_element(gaps.begin(), gaps.end()) >= 1min));
}

TEST_CASE_METHOD(CableRig, "What refuses or is silent rests ever longer, through flaps too",
                 "[phy]") {
  host->fault = [](const MadQuery& query) -> std::optional<Error> {
    if (query.lid == switch_lid) return lost_on_the_cable;
    if (query.page == PortRegister::last_fall) return invalid("refused");
    return std::nullopt;
  };
  for (int hour = 0; hour < 96; ++hour) {
    target.link_fingerprint = std::to_string(hour);
    run_for(1h, 3min);
  }
  CHECK((cable().local.counts && cable().peer.obstacle == CableObstacle::no_answer));
  auto silent = gaps_between(host->times_of(switch_lid, PortRegister::general_info));
  // Only the first time has three tries.
  CHECK(std::erase(silent, 0s) == 2);
  for (const auto& gaps :
       {silent, gaps_between(host->times_of(card_lid, PortRegister::last_fall))}) {
    const std::vector<Duration> backoffs{1h, 2h, 4h, 8h, 16h, 24h, 24h};
    REQUIRE(gaps.size() == backoffs.size());
    for (std::size_t index = 0; index < backoffs.size(); ++index)
      CHECK((gaps[index] >= backoffs[index] && gaps[index] <= backoffs[index] + 10min));
  }
  CHECK(host->times_of(switch_lid, PortRegister::statistics).empty());

  host->fault = nullptr;
  target.firmware_fingerprint = "another boot";
  run_for(2min);
  CHECK(cable().peer.is_read());
}

TEST_CASE_METHOD(CableRig, "An end that falls silent is unknown, and is soon asked again",
                 "[phy]") {
  run_for(20min);
  CHECK(assessment.result_of("link_quality")->status == Status::ok);
  host->fault = [](const MadQuery& query) {
    return query.lid == switch_lid ? std::optional(lost_on_the_cable) : std::nullopt;
  };
  run_for(390s);
  CHECK_FALSE(cable().peer.counts);
  CHECK(assessment.result_of("link_quality")->status == Status::unknown);
  CHECK(assessment.result_of("cable_fault")->status == Status::unknown);
  host->fault = nullptr;
  host->ends[switch_lid].symbol_errors = 100;
  run_for(14min);
  CHECK(only_finding().check == "link_quality");
}

TEST_CASE_METHOD(CableRig, "A switch's own port number is looked for a few at a time", "[phy]") {
  host->local_port = 100;
  run_for(1min);
  CHECK(host->times_of(switch_lid, PortRegister::port_number).size() == 32);
  CHECK(
      (cable().peer.counts && host->queries.back().second.numbering == PortNumbering::infiniband));
  run_for(20min);
  CHECK(host->queries.back().second.port == 100);
  host->local_port = 24;
  run_for(7min);
  CHECK(host->queries.back().second.port == 24);
}

TEST_CASE_METHOD(CableRig, "Nothing is asked during a repair", "[phy]") {
  access->forbid(true);
  run_for(20min);
  CHECK((host->queries.empty() && cable().local.obstacle == CableObstacle::not_read));
  access->forbid(false);
  run_for(2min);
  CHECK(cable().local.is_read());
}

TEST_CASE_METHOD(CableRig, "Symbol errors are judged over both of UFM's windows", "[phy]") {
  std::uint64_t& errors = host->ends[card_lid].symbol_errors;
  errors = 1000;
  run_for(1min);
  CHECK(assessment.result_of("link_quality")->status == Status::unknown);
  run_for(7min);
  CHECK(assessment.result_of("link_quality")->status == Status::ok);

  SECTION("3 in 12 minutes") {
    errors += 2;
    run_for(3h);
    CHECK(findings().empty());
    errors += 3;
    for (int step = 0; step < 30 && findings().empty(); ++step) run_for(15s);
    CHECK_THAT(only_finding().observed, Contains("3 symbol errors within 12m, a ratio of 1.0e-14"));
    run_for(15min);
    CHECK(findings().empty());
  }
  SECTION("4 in 125 minutes") {
    for (int count = 0; count < 4; ++count) {
      CHECK(findings().empty());
      ++errors;
      run_for(25min);
    }
    CHECK_THAT(only_finding().observed, Contains("4 symbol errors within 2h5m"));
    run_for(40min);
    CHECK(findings().empty());
  }
  SECTION("but not those of a link that trains, nor after somebody has cleared the counters") {
    errors += 500;
    target.link_fingerprint = "again";
    run_for(10min);
    CHECK(findings().empty());
    host->ends[card_lid] = {.symbol_errors = 9000};
    run_for(15min);  // long enough for two reads, however late each comes
    CHECK(findings().empty());
    CHECK(*cable().local.ratios.raw == Approx(1e-9).scale(0));
  }
}

TEST_CASE_METHOD(CableRig, "A finding says how the cable was a week ago", "[phy]") {
  health.checks.at("link_quality").severity = Severity::critical;
  CableHost::End& far = host->ends[switch_lid];
  far.raw_ratio = 2e-9;
  run_for(40 * 24h, 2h);
  far.raw_ratio = 1e-7;
  run_for(15min);
  CHECK(findings().empty());
  far.raw_ratio = 2.1e-7;
  run_for(15min);
  CHECK(only_finding().severity == Severity::info);
  CHECK_THAT(only_finding().message,
             Contains("100 times worse than a week ago") && Contains("on lane 1"));
  far.raw_ratio = 1e-3;
  run_for(15min);
  CHECK(only_finding().severity == Severity::warning);

  far.raw_ratio = 2e-9;
  far.microwatts = 50;
  run_for(15min);
  CHECK_THAT(only_finding().message, Contains("-13.0 dBm on lane 0 (3.0 dBm a week ago)"));

  far.microwatts = 2000;
  far.symbol_errors = 50;
  run_for(7min);
  CHECK(only_finding().severity == Severity::critical);
  host->ends[card_lid].serial = "second";
  run_for(7min);
  CHECK((findings().empty() && !cable().peer.earlier));
}

TEST_CASE("No request names all ports, or has a bit beside its port and its page", "[phy]") {
  for (int entry = 1; entry <= static_cast<int>(PortRegister::port_number); ++entry) {
    const auto page = static_cast<PortRegister>(entry);
    for (const unsigned port : {0U, 255U, 256U, 0x8001U})
      CHECK_FALSE(request_for(page, port, PortNumbering::local));
    const auto request = request_for(page, 254, PortNumbering::local);
    REQUIRE(request);
    constexpr unsigned clear_bit = 0x80;
    constexpr unsigned latched_flags = 9;
    CHECK(((request->index[4] & clear_bit) == 0 && request->index[7] != latched_flags));
  }
}

TEST_CASE("A module's latched flags are never read", "[phy]") {
  struct Flags {
    char identifier;
    unsigned page, first, last;
  };
  // From SFF-8636 and from CMIS.
  for (const Flags flags : {Flags{0x11, 0, 3, 21}, {0x18, 0, 4, 13}, {0x19, 0x11, 134, 153}}) {
    std::size_t reads = 0;
    const auto module = decode_module_eeprom([&](const EepromRange& range) {
      ++reads;
      CHECK((range.page != flags.page || range.offset > flags.last ||
             range.offset + range.length <= flags.first));
      std::string bytes(range.length, '\0');
      if (range.offset == 0) bytes[0] = flags.identifier;
      return Result(bytes);
    });
    REQUIRE((module && reads >= 4));
    for (const ModuleQuantity& quantity : module_quantities())
      CHECK(((*module).*quantity.gauge).values.empty());
  }
  for (const std::string& blank :
       {std::string(3, '\0'), std::string(3, '\xff'), std::string("\x11")})
    CHECK_FALSE(decode_module_eeprom([&](const EepromRange& /*range*/) { return Result(blank); }));
}

// Debian 12's ethtool divides by this factor, so the rig cannot compare it.
TEST_CASE("A CMIS module's bias is multiplied by its factor", "[phy]") {
  std::string eeprom(128 * 19, '\0');
  eeprom[0] = 0x19;
  eeprom[88] = 0x11;
  eeprom[128 + 160] = 0x11;
  put_number(eeprom, 0x11 * 128 + 170, 2, 32500);
  const auto module = decode_module_eeprom([&](const EepromRange& range) {
    return Result(eeprom.substr(range.page * 128 + range.offset, range.length));
  });
  REQUIRE((module && module->bias.values.size() == 1));
  CHECK(module->bias.values[0] == Approx(0.26));
}

TEST_CASE("A driver that counts no bits gives ratios by the link's rate", "[phy]") {
  CHECK_FALSE(counts_from_ethtool({{"rx_crc_errors_phy", 1}}));
  CHECK_FALSE(counts_from_ethtool({{"rx_bits_phy", 0}, {"rx_pcs_symbol_err_phy", 0}}));
  CableRecord record;
  Instant now{WallTime(1'800'000'000s), 1000s};
  const auto read = [&](std::uint64_t corrected, std::uint64_t downs) {
    const Counts statistics{{"rx_corrected_bits_phy", corrected}, {"link_down_events_phy", downs}};
    now = now + 100s;
    record.follow({{.obstacle = CableObstacle::none,
                    .is_by_ethtool = true,
                    .counts = counts_from_ethtool(statistics)}},
                  now, 100);
    return record.view.local.ratios.raw;
  };
  CHECK_FALSE(read(500, 0));
  CHECK(read(1500, 0).value_or(0) == Approx(1e-10).scale(0));
  CHECK_FALSE(read(900'000, 1));
}

}  // namespace ibmedic
