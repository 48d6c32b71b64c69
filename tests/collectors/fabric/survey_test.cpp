// What the simulator cannot show: several ports, M_Keys, virtual functions, 64-bit errors, hours.
#include <fmt/core.h>

#include <atomic>
#include <set>

#include "collectors/collection.h"
#include "collectors/fabric/mad_attributes.h"
#include "health/check.h"
#include "model/counters.h"
#include "support/memory_host.h"
#include "support/test.h"

namespace ibmedic {
namespace {

using Target = MadQuery::Target;

struct Field {
  std::size_t offset;
  std::size_t width;
  std::uint64_t value;
};

std::string packed(std::initializer_list<Field> fields) {
  std::string bytes(192, '\0');
  for (const auto& [offset, width, value] : fields) {
    for (std::size_t bit = 0; bit < width; ++bit) {
      const std::size_t at = offset + width - 1 - bit;
      bytes[at / 8] = static_cast<char>(bytes[at / 8] | (value >> bit & 1) << (7 - at % 8));
    }
  }
  return bytes;
}

// An active port at LID 9 whose manager is at LID 1. It has 1X, 4X and every speed up to HDR.
std::string port_info(unsigned enabled_speeds, unsigned active_speed) {
  return packed({{128, 16, 9},
                 {144, 16, 1},
                 {160, 32, 0x4000},
                 {232, 8, 3},
                 {240, 8, 3},
                 {248, 8, 2},
                 {256, 4, 7},
                 {260, 4, 4},
                 {264, 4, 5},
                 {280, 4, 4},
                 {284, 4, 7},
                 {496, 4, active_speed},
                 {500, 4, 7},
                 {507, 5, enabled_speeds}});
}

// Four cards. The first two are on one subnet, and the others on a second.
class FabricHost : public MemoryHost {
 public:
  std::function<std::optional<Error>(const MadQuery&)> fault;
  std::optional<Error> cannot_open;
  unsigned switch_speeds = 7;
  unsigned active_speed = 4;
  std::uint64_t symbol_errors = 0;
  bool wide_errors = true;
  std::uint64_t transmit_wait = 0;  // in PortCounters
  unsigned first_switch_port = 10;
  bool is_multi_plane = false;

  bool is_live() const override { return true; }
  Result<std::string> read_link(const std::string& path) override {
    return path.ends_with("mlx5_3/device/driver") ? std::string("mlx5_core")
                                                  : Result<std::string>();
  }
  Outcome load_mad_library() override { return done; }
  Result<std::unique_ptr<MadPort>> open_mad_port(const std::string& device,
                                                 unsigned port) override {
    if (cannot_open) return *cannot_open;
    return std::unique_ptr<MadPort>(std::make_unique<Card>(*this, device, port));
  }

  int sent(Target target, unsigned attribute) {
    const std::lock_guard lock(mutex_);
    return sent_[{target, attribute}];
  }

 private:
  struct Card : MadPort {
    Card(FabricHost& owner, std::string name, unsigned number)
        : host(owner), device(std::move(name)), port(number) {}
    Result<std::string> get(const MadQuery& query, Duration /*timeout*/) override {
      const bool is_plane = device.starts_with("smi");
      const bool is_smp = query.target != Target::counters_at_lid;
      if (host.is_multi_plane && is_smp != is_plane) return mad_rejected();
      if (query.target == Target::own_port && query.port != port) return mad_rejected();
      // Each plane ends at a chip of its own.
      return host.answer(device.back() - '0', is_plane ? port : 0, query);
    }
    FabricHost& host;
    std::string device;
    unsigned port;
  };

  Result<std::string> answer(unsigned card, unsigned plane, const MadQuery& query) {
    const std::lock_guard lock(mutex_);
    ++sent_[{query.target, query.attribute}];
    if (const auto error = fault ? fault(query) : std::nullopt) return *error;
    switch (query.attribute) {
      case attribute::port_info:
        return port_info(query.target == Target::own_port ? 7 : switch_speeds, active_speed);
      case attribute::node_info:
        return packed({{16, 8, 2},
                       {96, 64, 0x77 + plane},
                       {160, 64, 0xa0 + card / 2},
                       {288, 8, card + first_switch_port}});
      case attribute::node_description: return std::string("leaf\n07\0old name", 16);
      case attribute::sm_info: return packed({{0, 64, 0xa0 + card / 2}, {164, 4, 3}});
      case attribute::class_port_info:
        return packed({{16, 16, 0x200}, {32, 27, wide_errors ? 2U : 0U}});
      case attribute::port_counters: return packed({{320, 32, transmit_wait}});
      default: return packed({{64, 64, 1000}, {576, 64, symbol_errors}});
    }
  }

  std::mutex mutex_;
  std::map<std::pair<Target, unsigned>, int> sent_;
};

struct Rig {
  std::shared_ptr<FabricHost> host = std::make_shared<FabricHost>();
  std::shared_ptr<RdmaAccess> access = std::make_shared<RdmaAccess>();
  Collection collection{host, access};
  CollectorSettings settings{
      .disabled = {"kernel_log", "ipoib", "verbs", "rdma_netlink", "azure", "phy"},
      .one_shot = true};
  HealthSettings health;
  History history;
  Snapshot snapshot;

  Rig() {
    settings.fabric.timeout = 1min;  // it bounds the wait for a survey's thread
    for (int card = 0; card < 4; ++card) {
      const std::string port = fmt::format("/sys/class/infiniband/mlx5_{}/ports/1/", card);
      for (const auto& [file, text] : {std::pair("state", "4: ACTIVE"),
                                       {"phys_state", "5: LinkUp"},
                                       {"rate", "200 Gb/sec (4X HDR)"},
                                       {"lid", "0x9"},
                                       {"sm_lid", "0x1"},
                                       {"counters/symbol_error", "0"}})
        host->write(port + file, std::string(text));
      host->write(port + "gids/0", fmt::format("fe80:0000:0000:0000:0000:0000:0000:001{}", card));
    }
  }

  Assessment scrape() {
    host->advance(15s);
    snapshot = collection.collect(std::make_shared<CollectorSettings>(settings),
                                  std::chrono::steady_clock::now() + 1min, false);
    history.advance(snapshot, health);
    return assess(snapshot, history, health);
  }

  Assessment scrape_for(Duration time) {
    for (; time > 15s; time -= 15s) scrape();
    return scrape();
  }

  const Survey& survey() const { return snapshot.fabric->at("mlx5_3:1").survey; }
  const Port& port() const { return snapshot.devices->at(3).ports->at(0); }
};

const Error silence{Cause::timed_out, "no answer"};

}  // namespace

TEST_CASE_METHOD(Rig, "Each subnet's manager is asked once in a round, at an uneven pace") {
  std::set<Duration> rounds;
  for (int count = 0; count < 480; ++count) {
    scrape();
    rounds.insert(survey().taken_at.steady);
  }
  CHECK(host->sent(Target::node_at_lid, attribute::sm_info) == 2 * std::ssize(rounds));
  CHECK(host->sent(Target::node_at_lid, attribute::node_info) == 4);
  CHECK(snapshot.fabric->at("mlx5_0:1").master_guid != snapshot.fabric->at("mlx5_3:1").master_guid);

  std::set<Duration> gaps;
  for (auto each = rounds.begin(); std::next(each) != rounds.end(); ++each)
    gaps.insert(*std::next(each) - *each);
  CHECK((gaps.size() > 1 && *gaps.begin() >= 90s && *gaps.rbegin() <= 150s));
}

TEST_CASE_METHOD(Rig, "A silent manager is down only if the neighbour answers") {
  host->fault = [](const MadQuery& query) {
    return query.attribute == attribute::sm_info ? std::optional(silence) : std::nullopt;
  };
  const Assessment assessment = scrape();
  REQUIRE(assessment.findings.size() == 4);
  CHECK_THAT(assessment.findings[3].message,
             Contains("mlx5_3:1 to " + printable("leaf\n07") + " port 13"));
  CHECK(host->sent(Target::node_at_lid, attribute::sm_info) == 2 * 3);

  host->fault = [](const MadQuery& query) {
    return query.target != Target::own_port ? std::optional(silence) : std::nullopt;
  };
  const Assessment later = scrape_for(3min);
  CHECK(later.result_of("no_subnet_manager")->status == Status::unknown);
  CHECK(later.result_of("no_subnet_manager")->sound_subjects.empty());
}

TEST_CASE_METHOD(Rig, "A container that lacks the umad node is told from a node without ib_umad") {
  const auto [error, obstacle] = GENERATE(table<Error, Obstacle>(
      {{{Cause::absent, "ib_umad is not loaded"}, Obstacle::no_umad},
       {{Cause::invalid, "this pod is not given it"}, Obstacle::container_lacks_device}}));
  host->cannot_open = error;
  const Assessment assessment = scrape_for(1min);
  CHECK(survey().obstacle == obstacle);
  CHECK_THAT(assessment.result_of("no_subnet_manager")->unknown_because, Contains(error.message));
}

TEST_CASE_METHOD(Rig, "An M_Key, no QP0 or no permission give no verdict, and a long back-off") {
  const auto [error, obstacle, queries] = GENERATE(table<Error, Obstacle, int>(
      {{silence, Obstacle::no_answer, 3 + 1},
       {{Cause::absent, "no QP0"}, Obstacle::no_qp0, 1 + 1},
       {{Cause::denied, "Permission denied"}, Obstacle::no_permission, 0}}));
  host->fault = [refusal = error](const MadQuery& /*query*/) { return refusal; };
  if (obstacle == Obstacle::no_permission) host->cannot_open = error;

  const Assessment assessment = scrape_for(1h);
  CHECK(survey().obstacle == obstacle);
  CHECK(assessment.status == Status::ok);
  CHECK(assessment.result_of("no_subnet_manager")->status == Status::unknown);
  CHECK_THAT(assessment.result_of("no_subnet_manager")->unknown_because, Contains(error.message));
  // A finding on a port that was in INIT must be able to end.
  CHECK(assessment.result_of("no_subnet_manager")->sound_subjects.size() == 4);
  CHECK(host->sent(Target::own_port, attribute::port_info) == 4 * queries);

  host->fault = {};
  host->cannot_open.reset();
  scrape_for(35min);
  CHECK(survey().manager_up() == true);
}

TEST_CASE_METHOD(Rig,
                 "A switch that never answers PerfMgt is left alone, and the reason is given") {
  host->fault = [](const MadQuery& query) {
    return query.target == Target::counters_at_lid ? std::optional(silence) : std::nullopt;
  };
  const Assessment assessment = scrape_for(20min);
  CHECK(host->sent(Target::counters_at_lid, attribute::class_port_info) == 4 * 3);
  CHECK((survey().manager_up() == true && survey().peer_link));
  CHECK(assessment.status == Status::ok);
  CHECK_THAT(join(assessment.notes, " "),
             Contains("far end of mlx5_3:1") && Contains("limited members"));

  host->fault = {};
  scrape_for(25min);
  CHECK((survey().peer_counters && survey().peer_reason.empty()));
}

TEST_CASE_METHOD(Rig, "A switch that tells its name and not its PortInfo is left alone too") {
  host->fault = [](const MadQuery& query) {
    const bool refuses =
        query.target == Target::neighbour && query.attribute == attribute::port_info;
    return refuses ? std::optional(silence) : std::nullopt;
  };
  scrape_for(20min);
  CHECK(host->sent(Target::neighbour, attribute::port_info) == 4 * 3);
  CHECK_THAT(survey().peer_reason, Contains("M_Key"));
}

TEST_CASE_METHOD(Rig, "An agent that is busy gives no verdict, and is asked at the next survey") {
  const Target busy =
      GENERATE(Target::own_port, Target::neighbour, Target::node_at_lid, Target::counters_at_lid);
  host->fault = [&](const MadQuery& query) {
    return query.target == busy ? std::optional(mad_busy()) : std::nullopt;
  };
  CHECK(scrape().findings.empty());
  CHECK_THAT(survey().reason + survey().peer_reason, Contains("busy"));
  host->fault = {};
  scrape_for(3min);
  CHECK((survey().manager_up() == true && survey().peer_counters));
}

TEST_CASE_METHOD(Rig, "Only a virtual function is called one when a local SMP is rejected") {
  const auto [hca_type, performance_error, obstacle] =
      GENERATE(table<std::string, std::optional<Error>, Obstacle>(
          {{"MT4124", silence, Obstacle::no_qp0},
           {"MT4123", std::nullopt, Obstacle::no_qp0},
           {"MT4123", mad_rejected(), Obstacle::needs_grh},
           {"MT4123", silence, Obstacle::local_error}}));
  host->write("/sys/class/infiniband/mlx5_3/hca_type", hca_type);
  host->fault = [error = performance_error](const MadQuery& query) {
    return query.target == Target::counters_at_lid ? error : mad_rejected();
  };
  CHECK(scrape().findings.empty());
  CHECK(survey().obstacle == obstacle);
  CHECK(has_text(survey().reason, "virtual function") == (hca_type == "MT4124"));
}

TEST_CASE_METHOD(Rig, "A port that demands a GRH gives its counters, at its own GID") {
  settings.counter_source = CounterSource::mad;
  std::atomic<int> rejected = 0;
  std::atomic<int> last_byte = 0;
  host->fault = [&](const MadQuery& query) -> std::optional<Error> {
    if (query.target != Target::counters_at_lid) return Error{Cause::absent, "no QP0"};
    if (query.gid && query.gid->back() == 0x13) last_byte = query.gid->back();
    rejected += query.gid ? 0 : 1;
    return query.gid ? std::nullopt : std::optional(mad_rejected());
  };
  scrape_for(2min);
  CHECK(port().counters->find("port_xmit_data") == 1000U);
  CHECK((last_byte == 0x13 && rejected == 4));
}

TEST_CASE_METHOD(Rig, "PortXmitWait is kept where an agent fills it without claiming to") {
  settings.counter_source = CounterSource::mad;
  host->wide_errors = false;
  scrape();
  CHECK(port().counters->find("port_xmit_wait") == 0U);
  CHECK_FALSE(survey().peer_counters->values.contains("port_xmit_wait"));

  host->transmit_wait = 4294967295;
  CHECK(scrape_for(3min).findings.empty());
  CHECK(is_saturated(*find_standard_counter("port_xmit_wait"), port()));
  CHECK(survey().peer_counters->is_saturated("port_xmit_wait"));
}

TEST_CASE_METHOD(Rig, "A device's own hw_counters are not read where sysfs shows no port's") {
  settings.counter_source = GENERATE(CounterSource::sysfs, CounterSource::mad);
  const std::string devices = "/sys/class/infiniband/";
  host->write(devices + "mlx5_4/ports/1/state", std::string("4: ACTIVE"));
  host->write(devices + "mlx5_4/ports/1/lid", std::string("0x9"));
  for (const char* device : {"mlx5_3", "mlx5_4"})
    host->write(devices + device + "/hw_counters/rx_pkts", std::string("7"));
  scrape();
  CHECK(snapshot.devices->at(3).hardware_counters->find("rx_pkts") == 7U);
  CHECK(snapshot.devices->at(4).ports->at(0).counters);  // by MAD, which proves nothing of sysfs
  CHECK(host->reads_of(devices + "mlx5_4/hw_counters/rx_pkts") == 0);
}

TEST_CASE_METHOD(Rig, "A link should run at the best that both ends have enabled") {
  settings.counter_source = CounterSource::mad;
  host->active_speed = 2;
  host->switch_speeds = 3;
  CHECK(scrape().findings.empty());

  host->switch_speeds = 7;
  const Assessment assessment = scrape_for(3min);
  REQUIRE(assessment.findings.size() == 4);
  CHECK(assessment.findings[0].expected == "200 Gb/s (both ends have enabled 200 Gb/s (4X HDR))");

  history.accept("mlx5_0:1", snapshot);
  CHECK(scrape().findings.size() == 3);
  health.expect.rate_gbps = 100;
  CHECK(scrape().findings.empty());
}

TEST_CASE_METHOD(
    Rig, "Counters by MAD have 64 bits where offered, and never change source by themselves") {
  host->symbol_errors = 65535;
  scrape();
  settings.counter_source = CounterSource::mad;
  CHECK(scrape_for(3min).findings.empty());
  CHECK(port().counters->find("symbol_error") == 65535);
  CHECK(host->sent(Target::counters_at_lid, attribute::port_counters) == 0);
  CHECK(host->reads_of("/sys/class/infiniband/mlx5_3/ports/1/state") == 1);

  host->fault = [](const MadQuery& /*query*/) { return silence; };
  scrape();
  CHECK((port().counters.failed() && port().active()));
  CHECK(host->reads_of("/sys/class/infiniband/mlx5_3/ports/1/counters/symbol_error") == 1);
}

TEST_CASE_METHOD(Rig, "No MAD is sent while a hook runs") {
  settings.counter_source = CounterSource::mad;
  access->forbid(true);
  scrape_for(10min);
  CHECK(host->sent(Target::own_port, attribute::port_info) == 0);
  CHECK(survey().reason == "a repair is under way");
  access->forbid(false);
  scrape();
  CHECK((survey().manager_up() == true && port().counters));
}

TEST_CASE_METHOD(Rig, "A cable that was moved is named by its new far end or by none") {
  const std::string port = "/sys/class/infiniband/mlx5_3/ports/1/";
  const auto set_link = [&](std::string state, std::string rate) {
    host->write(port + "state", std::move(state));
    host->write(port + "rate", std::move(rate));
  };
  const auto message = [&] { return scrape_for(1min).findings.at(0).message; };
  host->write(port + "counters/link_downed", std::string("0"));
  scrape();
  set_link("1: DOWN", "10 Gb/sec (4X SDR)");
  host->write(port + "counters/link_downed", std::string("1"));
  if (GENERATE(false, true)) CHECK_THAT(message(), Contains("port 13 is down"));

  host->first_switch_port = 20;
  host->fault = [](const MadQuery& query) {
    return query.target == Target::neighbour ? std::optional(silence) : std::nullopt;
  };
  set_link("4: ACTIVE", "100 Gb/sec (4X EDR)");
  CHECK_THAT(message(), Contains("mlx5_3:1 runs at 100"));
  host->fault = {};
  scrape_for(45min);
  CHECK_THAT(message(), Contains("port 23 runs at 100"));
  CHECK(snapshot.fabric->at("mlx5_3:1").peer_changes == 1);
}

TEST_CASE_METHOD(Rig, "A link that has bounced between two looks is asked where it leads") {
  const std::string counter = "/sys/class/infiniband/mlx5_3/ports/1/counters/link_downed";
  settings.fabric.interval = 1h;
  host->write(counter, std::string("0"));
  scrape();
  host->first_switch_port = 20;
  host->write(counter, std::string("1"));
  scrape();
  CHECK(snapshot.fabric->at("mlx5_3:1").peer->port == 23);
  CHECK(snapshot.fabric->at("mlx5_2:1").peer->port == 12);
}

TEST_CASE_METHOD(Rig, "A multi-plane card is surveyed through a plane that has a link") {
  const auto set_plane = [&](int card, int plane, const std::string& state) {
    const std::string path = fmt::format("/sys/class/infiniband/smi{}/ports/{}/", card, plane);
    host->write(path + "state", state);
    host->write(path + "counters/symbol_error", std::string("0"));
    host->write(path + "gids/0", fmt::format("fe80:0000:0000:0000:0000:0000:0000:001{}", card));
  };
  host->is_multi_plane = true;
  for (int card = 0; card < 4; ++card) {
    for (int plane = 1; plane <= 4; ++plane) set_plane(card, plane, "4: ACTIVE");
    const std::string main = fmt::format("mlx5_{}", card);
    const std::string twin = fmt::format("smi{}", card);
    host->write(fmt::format("/sys/class/infiniband_verbs/uverbs{}/ibdev", card), main);
    for (const std::string& name : {main, twin}) {
      const std::string path = "/sys/class/infiniband/" + name;
      host->write(path + "/ports/1/link_layer", std::string("InfiniBand"));
      for (const std::string& on_function : {main, twin})
        host->write(fmt::format("{}/device/infiniband/{}/uevent", path, on_function),
                    std::string());
    }
  }
  const auto view = [&] { return snapshot.fabric->at("mlx5_3:1"); };
  CHECK(scrape().findings.empty());
  CHECK(snapshot.fabric->size() == 4);
  REQUIRE(view().peer);
  CHECK((view().peer->port == 13 && view().peer->guid.ends_with("78")));
  CHECK((survey().manager_up() == true && survey().peer_counters));

  set_plane(3, 1, "1: DOWN");
  scrape_for(1min);
  CHECK_THAT(view().peer->guid, Contains("79"));
  CHECK(view().peer_changes == 0);

  host->write("/sys/class/infiniband/mlx5_3/ports/1/state", std::string("1: DOWN"));
  const Assessment assessment = scrape();
  REQUIRE(assessment.findings.size() == 1);
  CHECK_THAT(assessment.findings[0].message, Contains("port 13 is down"));
}

TEST_CASE("PortInfo's widths and speeds give the kernel's rates") {
  const auto rate = [](unsigned width, unsigned speed, unsigned extended, unsigned second,
                       unsigned mask) {
    const std::string bytes = packed({{160, 32, mask},
                                      {248, 8, width},
                                      {280, 4, speed},
                                      {449, 2, second},
                                      {480, 16, 0x800},
                                      {496, 4, extended}});
    return to_text(parse_port_info(bytes, bytes).link.active.best().or_empty());
  };
  CHECK(rate(1, 1, 0, 0, 0) == "2.5 Gb/s (1X SDR)");
  CHECK(rate(2, 4, 1, 0, 0x4000) == "56 Gb/s (4X FDR)");
  CHECK(rate(2, 4, 1, 0, 0) == "40 Gb/s (4X QDR)");
  CHECK(rate(16, 4, 4, 0, 0x4000) == "100 Gb/s (2X HDR)");
  CHECK(rate(8, 2, 0, 0, 0x4000) == "60 Gb/s (12X DDR)");
  CHECK(rate(2, 4, 8, 1, 0x4000) == "400 Gb/s (4X NDR)");
  CHECK(rate(2, 4, 8, 1, 0xc000) == "800 Gb/s (4X XDR)");
}

TEST_CASE("Any bytes give a bounded name, and nothing enabled that is not supported") {
  Dice dice(41);
  for (int count = 0; count < 2000; ++count) {
    const std::string bytes = dice.bytes(200);
    const std::string name = parse_node_description(bytes);
    REQUIRE(name == printable(name));
    const LinkAbilities link = parse_port_info(bytes, bytes).link;
    REQUIRE((link.enabled & link.supported) == link.enabled);
    REQUIRE(parse_node_info(bytes).guid.size() == 19);
  }
}

}  // namespace ibmedic
