#include "health/acceptance/acceptance.h"

#include <fmt/core.h>

#include "health/random_node.h"
#include "support/test.h"

namespace ibmedic::acceptance_test {
namespace {

// A node with two cards, of which everything can be seen and nothing has been counted.
struct NewNode {
  NewNode() {
    snapshot = {.devices = std::vector<Device>(), .pci = std::vector<PciFunction>()};
    snapshot.taken_at.steady = 24h;
    snapshot.system.uptime = Duration(24h);
    snapshot.kernel_events = KernelEvents();
    snapshot.fabric = Fabric();
    snapshot.cables = Cables();
    for (const char* name :
         {"infiniband", "pci", "kernel_log", "driver", "ipoib", "readiness", "gpu", "mad", "phy"})
      snapshot.collectors.push_back({name, true});
    // These have tests of their own, and need a whole system.
    for (const char* check : {"verbs_unavailable", "memlock_low"})
      settings.checks[check].enabled = false;
    add_card(0);
    add_card(1);
  }

  void add_card(int number) {
    const std::string name = fmt::format("mlx5_{}", number);
    const std::string address = fmt::format("0000:1{}:00.0", number);
    const Port port{
        .number = 1,
        .link_layer = std::string(infiniband_layer),
        .state = PortState::active,
        .physical_state = PhysicalState::link_up,
        .rate = Rate{400, 4},
        .lid = 7U,
        .counters = Counters{{{"link_downed", 0}, {"symbol_error", 0}, {"port_rcv_errors", 0}}},
        .hardware_counters = Counters{{{"packet_seq_err", 0}}}};
    snapshot.devices->push_back({.name = name,
                                 .pci_address = address,
                                 .driver = std::string("mlx5_core"),
                                 .node_guid = address,
                                 .ports = std::vector{port}});
    const std::uint64_t none = 0;
    snapshot.pci->push_back({.address = address,
                             .vendor_id = mellanox_vendor,
                             .device_id = 0x1021,
                             .driver = std::string("mlx5_core"),
                             .rdma_devices = Strings{name},
                             .path = {{address, 32.0, 32.0, 16U, 16U, {none, none, none}}}});
    FabricView& view = (*snapshot.fabric)[name + ":1"];
    view.peer = Peer{"leaf1", "0x1", 12};
    view.survey = {.obstacle = Obstacle::none,
                   .peer_address = PeerAddress{9, true, true},
                   .peer_counters = AgentCounters{{{"symbol_error", 0}, {"link_downed", 40}}},
                   .manager = SubnetManager{.is_master = true}};
    const CableEnd end{.obstacle = CableObstacle::none,
                       .counts = BitErrorCounts{.bits = 30'000'000'000'000'000, .symbol = 0},
                       .averages = {.raw = 1e-9, .symbol = 0},
                       .module = CableModule{.type = "transceiver"}};
    (*snapshot.cables)[name + ":1"] = {end, end};
  }

  Port& port(std::size_t card = 1) { return (*snapshot.devices)[card].ports->front(); }
  PcieErrors& pcie() { return snapshot.pci->back().path[0].errors; }
  Survey& survey() { return snapshot.fabric->at("mlx5_1:1").survey; }
  CableView& cable() { return snapshot.cables->at("mlx5_1:1"); }

  void count(const std::string& name, std::uint64_t value) {
    for (Counters* counters : {&*port().counters, &*port().hardware_counters}) {
      for (Counter& counter : counters->values) {
        if (counter.name == name) counter.value = value;
      }
    }
  }

  void switch_off(std::string_view collector) {
    std::erase_if(snapshot.collectors, [&](const auto& run) { return run.name == collector; });
  }

  Assessment usual() {
    history.advance(snapshot, settings);
    return assess(snapshot, history, settings);
  }

  Assessment strict(const Strings& may_be_unseen = {}) {
    Assessment first = usual();
    return assess_for_acceptance(std::move(first), snapshot, history, settings, may_be_unseen);
  }

  Snapshot snapshot;
  History history;
  HealthSettings settings;
};

using Change = void (*)(NewNode&);

Strings summary_of(const Assessment& assessment) {
  Strings lines;
  for (const Finding& each : assessment.findings)
    lines.push_back(fmt::format("{} {} {}", name_of(each.severity), each.check, each.subject));
  for (const CheckResult& result : assessment.checks) {
    if (result.blinds_node) lines.push_back("unseen " + result.check);
  }
  return lines;
}

}  // namespace

TEST_CASE("A node that is seen whole and has counted nothing is accepted", "[acceptance]") {
  const Assessment assessment = NewNode().strict();
  CHECK(summary_of(assessment).empty());
  CHECK(assessment.status == Status::ok);
  CHECK_THAT(join(assessment.notes, " "),
             Contains("a card that was never fitted") && Contains("switches off memlock_low"));
}

TEST_CASE("Acceptance judges old counts that the usual verdict lets pass", "[acceptance]") {
  const auto [change, finding, words] = GENERATE(table<Change, std::string, std::string>({
      {[](NewNode& node) { node.count("link_downed", 3); }, "critical link_flapping mlx5_1:1",
       "`perfquery -R -C mlx5_1 -P 1`"},
      {[](NewNode& node) { node.count("link_downed", 2); }, "info link_flapping mlx5_1:1",
       "link_downed 2"},
      {[](NewNode& node) { node.count("symbol_error", 241); }, "warning link_errors mlx5_1:1",
       "symbol_error 241"},
      {[](NewNode& node) { node.count("symbol_error", 240); }, "info link_errors mlx5_1:1",
       "within the limits"},
      {[](NewNode& node) { node.survey().peer_counters->values["port_rcv_errors"] = 100; },
       "warning link_errors mlx5_1:1", "`perfquery -R -C mlx5_1 -P 1 9 12`"},
      {[](NewNode& node) { node.count("packet_seq_err", 600); },
       "warning transport_errors mlx5_1:1", "packet_seq_err 600"},
      {[](NewNode& node) { node.pcie().nonfatal = std::uint64_t{1}; }, "warning pcie_errors mlx5_1",
       "nonfatal 1 at 0000:11:00.0"},
      {[](NewNode& node) { node.pcie().correctable = std::uint64_t{99}; },
       "info pcie_errors mlx5_1", "correctable 99"},
      {[](NewNode& node) { node.cable().peer.averages.symbol = 2e-15; },
       "warning link_quality mlx5_1:1", "a symbol error ratio of 2.0e-15 at the far end"},
      {[](NewNode& node) { node.cable().local.averages.raw = 2e-5; },
       "warning link_quality mlx5_1:1", "a raw bit error ratio of 2.0e-05 at the card's end"},
      // Ethtool gives no averages, and neither does a capture of an earlier release.
      {[](NewNode& node) {
         node.cable().local.averages = {};
         node.cable().local.counts->symbol = 300;
       },
       "warning link_quality mlx5_1:1", "1.0e-14"},
      // A link that keeps falling counts errors for that reason.
      {[](NewNode& node) {
         node.count("link_downed", 9);
         node.count("symbol_error", 5000);
       },
       "critical link_flapping mlx5_1:1", "link_downed 9"},
  }));
  CAPTURE(finding, words);
  NewNode node;
  change(node);
  // The first look does not know the counts' age, and the second sees that they do not rise.
  for (int look = 0; look < 2; ++look) {
    node.snapshot.taken_at.steady += 1min;
    const Assessment assessment = node.strict();
    REQUIRE(summary_of(assessment) == Strings{finding});
    CHECK(assessment.status == status_of(assessment.findings[0].severity));
    CHECK_THAT(assessment.findings[0].message + assessment.findings[0].advice, Contains(words));
    CHECK(node.usual().status == Status::ok);
  }
}

TEST_CASE("Acceptance keeps to the config's limits, and tells a fault once", "[acceptance]") {
  NewNode node;
  node.usual();
  node.snapshot.taken_at.steady += 1min;
  node.count("port_rcv_errors", 500);
  CHECK(summary_of(node.strict()) == Strings{"warning link_errors mlx5_1:1"});
  CHECK_THAT(node.strict().findings.at(0).observed, Contains("+500"));

  node.history.accept("mlx5_1:1", node.snapshot);
  CHECK(node.usual().status == Status::ok);
  CHECK(node.strict().status == Status::warning);
  node.settings.checks["link_errors"].severity = Severity::critical;
  CHECK(node.strict().status == Status::critical);
  node.settings.thresholds.error_limits["port_rcv_errors"] = 501;
  CHECK(node.strict().status == Status::ok);
}

TEST_CASE("Acceptance judges the kernel's log back to the boot, despite `ack`", "[acceptance]") {
  NewNode node;
  const auto rules = kernel_rules();
  const auto [kind, finding] = GENERATE(table<KernelEventKind, std::string>(
      {{KernelEventKind::timeout, "warning kernel_fault mlx5_1"},
       {KernelEventKind::heat, "warning overheating mlx5_1"}}));
  const auto rule = std::find_if(rules.begin(), rules.end(),
                                 [&, kind = kind](const auto& each) { return each.kind == kind; });
  node.snapshot.kernel_events->push_back({"0000:11:00.0", &*rule, 1, 2h, std::string(rule->text)});
  CHECK(node.usual().status == Status::ok);
  node.history.accept("mlx5_1", node.snapshot);
  CHECK(summary_of(node.strict()) == Strings{finding});
}

TEST_CASE("A link with too short a past to prove its error ratio is named", "[acceptance]") {
  NewNode node;
  CHECK_THAT(join(node.strict().notes, " "), !Contains("Too few bits"));
  node.cable().peer.counts->bits = 400'000'000'000;
  CHECK_THAT(join(node.strict().notes, " "), Contains("Too few bits have crossed mlx5_1:1 since"));
}

TEST_CASE("What cannot be seen fails acceptance, with the way to see it", "[acceptance]") {
  const auto [change, checks, words] = GENERATE(table<Change, Strings, std::string>({
      {[](NewNode& node) {
         node.survey() = {.obstacle = Obstacle::no_permission, .reason = "umad1: denied"};
       },
       {"no_subnet_manager", "link_errors"},
       "of mlx5_1:1 cannot be seen: umad1: denied. To see it, run as root"},
      {[](NewNode& node) { node.survey() = {.obstacle = Obstacle::no_umad, .reason = "no umad"}; },
       {"no_subnet_manager", "link_errors"},
       "`modprobe ib_umad`"},
      {[](NewNode& node) {
         node.survey().peer_counters.reset();
         node.survey().peer_reason = "its agent is silent";
       },
       {"link_errors"},
       "its agent is silent. To see it, let the subnet manager's keys"},
      {[](NewNode& node) {
         node.switch_off("mad");
         node.snapshot.fabric = {};
       },
       {"no_subnet_manager", "link_errors"},
       "of mlx5_[0-1]:1 cannot be seen: the collector mad is switched off. To see it, add "
       "--collector.mad."},
      {[](NewNode& node) {
         node.switch_off("phy");
         node.snapshot.cables = {};
       },
       {"link_quality", "cable_fault"},
       "add --collector.phy"},
      {[](NewNode& node) {
         node.cable().peer = {.obstacle = CableObstacle::no_answer, .reason = "it is silent"};
       },
       {"link_quality", "cable_fault"},
       "at the far end of mlx5_1:1 cannot be seen: it is silent. To see it, permit vendor"},
      {[](NewNode& node) { node.cable().local.module.reset(); },
       {"cable_fault"},
       "The module at the card's end"},
      {[](NewNode& node) {
         node.port().counters = Error{Cause::denied, "counters: denied"};
       },
       {"link_flapping", "link_errors"},
       "counters: denied. To see it, run as root"},
      {[](NewNode& node) { node.port().counters->unreadable = {"link_error_recovery"}; },
       {"link_errors"},
       "link_error_recovery cannot be read"},
      {[](NewNode& node) { node.port().hardware_counters = {}; },
       {"transport_errors"},
       "no such counters"},
      {[](NewNode& node) { node.pcie() = {}; }, {"pcie_errors"}, "switch AER on"},
      {[](NewNode& node) {
         node.snapshot.kernel_events = Error{Cause::denied, "kmsg: denied"};
       },
       {"kernel_fault"},
       "kmsg: denied. To see it, run as root"},
      {[](NewNode& node) { node.switch_off("gpu"); },
       {"gpudirect_unavailable"},
       "add --collector.gpu"},
  }));
  CAPTURE(checks, words);
  NewNode node;
  change(node);
  CHECK(node.usual().status == Status::ok);
  const Assessment assessment = node.strict();
  CHECK(assessment.status == Status::unknown);
  Strings wanted;
  for (const std::string& check : checks) {
    wanted.push_back("unseen " + check);
    REQUIRE(assessment.result_of(check) != nullptr);
    CHECK_THAT(assessment.result_of(check)->unknown_because, Contains(words));
  }
  CHECK_THAT(summary_of(assessment), Catch::UnorderedEquals(wanted));

  const Assessment waived = node.strict(checks);
  CHECK(waived.status == Status::ok);
  CHECK(waived.result_of(checks[0])->status == Status::unknown);
}

TEST_CASE("A port that has never had a link is accepted only by an expectation", "[acceptance]") {
  NewNode node;
  Port& second = node.snapshot.devices->back().ports->emplace_back(node.port(0));
  second.number = 2;
  second.state = PortState::down;
  second.physical_state = PhysicalState::polling;
  second.lid = 0xffffU;
  CHECK(node.usual().status == Status::ok);
  CHECK(summary_of(node.strict()) == Strings{"unseen port_down"});
  CHECK_THAT(node.strict().result_of("port_down")->unknown_because, Contains("set expect.ports"));
  node.settings.expect.ports = 2;
  CHECK(node.strict().status == Status::ok);
  node.settings.expect.ports = 3;
  CHECK(node.strict().status == Status::critical);
}

TEST_CASE("A node that has only just booted is not accepted with a fault", "[acceptance]") {
  NewNode node;
  node.snapshot.system.uptime = Duration(20s);
  node.port().state = PortState::init;
  CHECK(node.usual().status == Status::ok);
  CHECK(node.strict(check_ids()).status == Status::unknown);
}

TEST_CASE("Acceptance hides nothing that the usual verdict has", "[acceptance]") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    RandomNode node(dice);
    node.any_card_in_use(dice).fault =
        static_cast<RandomNode::Fault>(dice.below(RandomNode::fault_count + 1));
    const Snapshot snapshot = node.snapshot();
    const HealthSettings settings;
    History history;
    history.advance(snapshot, settings);
    const Assessment usual = assess(snapshot, history, settings);
    const Assessment waived =
        assess_for_acceptance(usual, snapshot, history, settings, check_ids());
    CAPTURE(seed, node.text());
    CHECK(waived.findings == usual.findings);
    CHECK(waived.status == usual.status);
    // No cable of such a node has been read.
    const Assessment strict = assess_for_acceptance(usual, snapshot, history, settings, {});
    CHECK(strict.status != Status::ok);
    for (const CheckResult& result : strict.checks)
      CHECK(has_text(result.unknown_because, "To see it, ") == result.blinds_node);
  }
}

}  // namespace ibmedic::acceptance_test
