#include "health/check.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// Cards whose PortInfo has 4X and HDR enabled, as their switch ports have, and which run at half.
struct HalfRateCards {
  HalfRateCards() {
    constexpr LinkModes up_to_4x_hdr{.widths = 0b111, .speeds = 0b111111};
    const LinkAbilities link{up_to_4x_hdr, up_to_4x_hdr};
    for (const std::string name : {"mlx5_0", "mlx5_1"}) {
      const Port port{.number = 1,
                      .link_layer = std::string(infiniband_layer),
                      .state = PortState::active,
                      .rate = Rate{100, 4, "EDR"}};
      snapshot.devices->push_back({.name = name, .node_guid = name, .ports = std::vector{port}});
      (*snapshot.fabric)[name + ":1"].survey = {.own = PortStatus{.link = link}, .peer_link = link};
    }
  }

  Rate& rate(std::size_t card) { return *snapshot.devices->at(card).ports->front().rate; }

  Finding first_finding() {
    history.advance(snapshot, settings);
    const std::vector<Finding> findings = assess(snapshot, history, settings).findings;
    REQUIRE_FALSE(findings.empty());
    CHECK(findings[0].check + " " + findings[0].subject == "link_degraded mlx5_0:1");
    return findings[0];
  }

  Snapshot snapshot{.devices = std::vector<Device>(), .fabric = Fabric()};
  History history;
  HealthSettings settings;
};

}  // namespace

TEST_CASE_METHOD(HalfRateCards,
                 "A link that an HDR100 card may limit is info, with no more proof") {
  rate(0) = rate(1) = GENERATE(Rate{100, 4, "EDR"}, Rate{100, 2, "HDR"});
  const Finding finding = first_finding();
  CHECK(finding.severity == Severity::info);
  CHECK_THAT(finding.advice, Contains("HDR100"));
}

TEST_CASE_METHOD(HalfRateCards, "A link at half its rate is a warning when anything else agrees") {
  SECTION("its past") {
    rate(0) = {200, 4, "HDR"};
    history.advance(snapshot, settings);
    rate(0) = rate(1);
  }
  SECTION("a like port") { rate(1) = {200, 4, "HDR"}; }
  SECTION("the config") { settings.expect.rate_gbps = 200; }
  SECTION("a rate that no such card has") { rate(0) = rate(1) = {50, 1, "HDR"}; }
  CHECK(first_finding().severity == Severity::warning);
}

}  // namespace ibmedic
