// The walk and its checks, on subnets with faults that ibsim cannot play.
#include <fmt/core.h>

#include <set>

#include "cli/sweep/output.h"
#include "collectors/fabric/mad_attributes.h"
#include "made_up_subnet.h"
#include "support/test.h"

namespace ibmedic::sweep {
namespace {

using End = MadeUpSubnet::End;
using CableSet = std::set<std::set<End>>;

// Hosts are on ports 1 to 4 of each leaf, and the two spines on ports 5 and 6.
struct SmallTree : MadeUpSubnet {
  SmallTree() { add_fat_tree(4, 2, 4, 2); }
};

CableSet cables_found(const Subnet& subnet) {
  CableSet cables;
  for (const auto& [one, other] : subnet.links) {
    cables.insert({{subnet.nodes[one.node].description, one.port},
                   {subnet.nodes[other.node].description, other.port}});
  }
  CHECK(cables.size() == subnet.links.size());
  return cables;
}

CableSet cables_reachable(const MadeUpSubnet& made) {
  CableSet cables;
  std::set<End> seen;
  for (std::vector<End> open{{made.home, 1}}; !open.empty();) {
    const End end = open.back();
    open.pop_back();
    const auto& far = made.nodes.at(end.first).ports[end.second].far;
    if (!far || !seen.insert(end).second) continue;
    cables.insert({end, *far});
    const auto& node = made.nodes.at(far->first);
    for (unsigned port = 1; node.is_switch && port < node.ports.size(); ++port)
      open.emplace_back(far->first, port);
  }
  return cables;
}

std::string gap_of(const Assessment& assessment, std::string_view check) {
  const CheckResult* result = assessment.result_of(check);
  return result == nullptr ? "" : result->unknown_because;
}

std::string topology_of(MadeUpSubnet& made, const std::set<std::string>& hosts = {}) {
  const auto text = slurm_topology(made.swept(), hosts);
  return text ? text->substr(text->find('\n') + 1) : text.error().message;
}

}  // namespace

TEST_CASE("The walk finds every cable of a random subnet once, even with a GUID twice", "[sweep]") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    MadeUpSubnet made;
    std::vector<End> free;
    const auto add = [&](const std::string& name, bool is_switch, unsigned ports) {
      is_switch ? made.add_switch(name, ports) : made.add_adapter(name, ports);
      for (unsigned port = 1; port <= ports; ++port) free.emplace_back(name, port);
    };
    const auto take = [&] {
      std::swap(free[dice.below(free.size())], free.back());
      End end = free.back();
      free.pop_back();
      return end;
    };
    const auto switches = 2 + dice.below(6);
    for (unsigned index = 0; index < switches; ++index) add(fmt::format("s{}", index), true, 6);
    made.add_adapter("home");
    made.connect({"home", 1}, take());
    for (unsigned index = 0; index < 5; ++index)
      add(fmt::format("a{}", index), false, 1 + index % 2);
    while (free.size() > 4) {
      const End one = take();
      made.connect(one, take());
    }
    // Two crossed cables between twins would look just like a loop at each.
    const auto& ports = made.nodes["s0"].ports;
    const auto to_twin = std::count_if(ports.begin(), ports.end(), [](const auto& port) {
      return port.far && port.far->first == "s1";
    });
    if (to_twin < 2 && seed % 2 == 0) made.nodes["s1"].guid = made.nodes["s0"].guid;
    CHECK(cables_found(made.swept(24h, 1 + seed % 3)) == cables_reachable(made));
  }
}

TEST_CASE("No more queries are in flight than are allowed", "[sweep]") {
  SmallTree made;
  CHECK(made.swept(24h, 2).links.size() == 24);
  CHECK(made.most_in_flight == 2);
}

TEST_CASE("A sound subnet has no finding, and a switch without errors is asked once", "[sweep]") {
  SmallTree made;
  int counter_queries = 0;
  made.drops = [&](const End& /*at*/, const MadQuery& query) {
    counter_queries += query.attribute == attribute::port_counters ? 1 : 0;
    return false;
  };
  const Assessment assessment = made.judged();
  CHECK(assessment.status == Status::ok);
  CHECK(assessment.notes.empty());
  CHECK(counter_queries == 6 + 16);
}

TEST_CASE("A silent node is one finding, and the walk goes round it", "[sweep]") {
  SmallTree made;
  const std::string plan = sweep_json(made.swept(), {});
  made.drops = [](const End& at, const MadQuery& /*query*/) {
    return at.first == "spine1" || at.first == "gpu6 mlx5_1";
  };
  CHECK(made.swept().nodes.size() == 20);
  CHECK(findings_of(made.judged()) ==
        Strings{"node_unresponsive leaf4:2", "node_unresponsive leaf1:5"});
  CHECK(findings_of(made.judged(plan)) ==
        Strings{"node_unresponsive gpu6 mlx5_1", "node_unresponsive spine1"});

  made.drops = [](const End& at, const MadQuery& /*query*/) { return at.first == "leaf3"; };
  const Assessment assessment = made.judged(plan);
  CHECK(findings_of(assessment) == Strings{"node_unresponsive leaf3"});
  CHECK(gap_of(assessment, "link_missing").empty());
  CHECK_THAT(topology_of(made), Contains("behind spine1 port 3 does not answer"));
}

TEST_CASE("A switch that is first reached over a bad link is read over another", "[sweep]") {
  SmallTree made;
  made.drops = [](const End& at, const MadQuery& query) {
    return at == End{"leaf3", 5} && query.attribute != attribute::node_info;
  };
  CHECK(cables_found(made.swept()) == cables_reachable(made));
  CHECK(made.judged().status == Status::ok);
}

TEST_CASE("A switch that falls silent costs few timeouts, and is not healthy", "[sweep]") {
  SmallTree made;
  int lost = 0;
  made.drops = [&](const End& at, const MadQuery& query) {
    const bool is_lost =
        at.first == "leaf3" && query.attribute == attribute::port_info && query.port > 0;
    lost += is_lost ? 1 : 0;
    return is_lost;
  };
  const Assessment assessment = made.judged();
  CHECK(findings_of(assessment) == Strings{"node_unresponsive leaf3"});
  CHECK(lost == 2 * 2 * 3);  // routes, ports and tries
  CHECK_THAT(gap_of(assessment, "link_degraded"), Contains("leaf3"));
}

TEST_CASE("A query that is lost once costs no finding", "[sweep]") {
  SmallTree made;
  std::set<std::string> asked;
  made.drops = [&](const End& at, const MadQuery& query) {
    const std::string route(query.onward.begin(), query.onward.end());
    return at.first == "gpu7 mlx5_1" &&
           asked.insert(fmt::format("{} {} {}", query.attribute, query.lid, route)).second;
  };
  CHECK(made.judged().status == Status::ok);
  CHECK(asked.size() == 5);
}

TEST_CASE("Wherever the deadline falls, the sweep is unknown and invents no fault", "[sweep]") {
  SmallTree made;
  const Subnet whole = made.swept();
  const auto plan = parse_plan(sweep_json(whole, {}));
  std::size_t most_links = 0;
  for (Duration deadline = 3ms; deadline < whole.took; deadline += 2ms) {
    INFO("deadline " << deadline.count());
    const Subnet part = made.swept(deadline);
    const Assessment assessment = judge_subnet(part, {made.health, &*plan});
    CHECK(part.queries == static_cast<std::uint64_t>(deadline.count()));
    CHECK(findings_of(assessment).empty());
    CHECK(assessment.status == Status::unknown);
    CHECK(part.links.size() >= std::exchange(most_links, part.links.size()));
  }
  CHECK(most_links == 24);
}

TEST_CASE("A local link that fails on the way is not blamed on other nodes", "[sweep]") {
  SmallTree made;
  int queries = 0;
  made.drops = [&](const End& /*at*/, const MadQuery& /*query*/) { return ++queries > 60; };
  const Assessment assessment = made.judged();
  CHECK(findings_of(assessment).empty());
  CHECK_THAT(gap_of(assessment, "sweep"), Contains("stopped carrying queries"));
}

TEST_CASE("A chain of more switches than a route can hold is not walked to its end", "[sweep]") {
  MadeUpSubnet made;
  made.add_adapter("home");
  End last{"home", 1};
  for (int index = 0; index < 70; ++index) {
    made.add_switch(fmt::format("s{}", index), 2);
    made.connect(last, {fmt::format("s{}", index), 1});
    last = {fmt::format("s{}", index), 2};
  }
  const Subnet subnet = made.swept();
  CHECK(subnet.links.size() == 63);
  CHECK_THAT(subnet.walk_gap, Contains("63 hops"));
}

TEST_CASE("Shared GUIDs and LIDs are found, with where each bearer is", "[sweep]") {
  SmallTree made;
  made.nodes["gpu6 mlx5_0"].guid = made.nodes["gpu2 mlx5_0"].guid;
  made.nodes["leaf4"].guid = made.nodes["leaf2"].guid;
  made.nodes["gpu8 mlx5_1"].lid = made.nodes["gpu3 mlx5_1"].lid;
  const Assessment assessment = made.judged();
  REQUIRE(findings_of(assessment) == Strings{"duplicate_guid 0000:0000:0000:0500",
                                             "duplicate_guid 0000:0000:0000:0800",
                                             "duplicate_lid 11"});
  CHECK_THAT(assessment.findings[0].message,
             Contains("gpu2 mlx5_0 at leaf1 port 2, gpu6 mlx5_0 at leaf3 port 2"));
}

TEST_CASE("There must be one master, and every manager must answer", "[sweep]") {
  SmallTree made;
  made.nodes["spine1"].manager_state = 2;
  CHECK(made.judged().status == Status::ok);
  made.port({"leaf2", 5}).state = 2;
  CHECK(findings_of(made.judged()) == Strings{"no_subnet_manager leaf2:5"});
  made.port({"leaf2", 5}).state = 4;
  made.nodes["spine1"].manager_state = 3;
  CHECK(findings_of(made.judged()) == Strings{"subnet_managers subnet"});
  made.drops = [](const End& at, const MadQuery& query) {
    return at.first == "spine1" && query.attribute == attribute::sm_info;
  };
  CHECK(findings_of(made.judged()) == Strings{"subnet_managers spine1"});
  made.nodes[made.home].manager_state.reset();
  CHECK(findings_of(made.judged()) == Strings{"no_subnet_manager subnet"});
  CHECK(made.judged().status == Status::critical);
}

TEST_CASE("A link is judged by what both ends enable, and by its like", "[sweep]") {
  SmallTree made;
  SECTION("lanes that dropped out, and a slow cable") {
    made.set_rate({"leaf1", 2}, 16, 4);
    made.set_rate({"leaf2", 5}, 2, 2);
    CHECK(findings_of(made.judged()) ==
          Strings{"link_degraded gpu2 mlx5_0:1", "link_degraded leaf2:5"});
    made.health.checks["link_degraded"].enabled = false;
    CHECK(made.judged().status == Status::ok);
  }
  SECTION("a port that somebody has limited") {
    made.set_rate({"leaf2", 5}, 2, 2);
    made.port({"leaf2", 5}).enabled_speeds = 2;
    const Assessment assessment = made.judged();
    REQUIRE(assessment.findings.size() == 1);
    CHECK(assessment.findings[0].expected == "200 Gb/s (like links run at that rate)");
  }
  SECTION("a leaf of HDR100 cards") {
    for (unsigned port = 1; port <= 4; ++port) made.set_rate({"leaf2", port}, 16, 4);
    CHECK(made.judged().status == Status::ok);
    CHECK_THAT(join(made.judged().notes, ""), Contains("HDR100"));
  }
}

TEST_CASE("Errors are judged in all, or since a baseline", "[sweep]") {
  SmallTree made;
  made.port({"leaf1", 2}).link_downs = 40;      // The host has been rebooted often.
  made.port({"leaf1", 3}).symbol_errors = 120;  // This is 1e-12 of ten minutes at 200 Gb/s.
  CHECK(made.judged().status == Status::ok);
  made.port({"leaf1", 3}).symbol_errors = 121;
  made.port({"spine1", 2}).link_downs = 3;
  made.port({"spine2", 4}).symbol_errors = 70000;
  CHECK(findings_of(made.judged()) ==
        Strings{"link_errors gpu3 mlx5_0:1", "link_flapping leaf2:5", "link_errors leaf4:6"});
  CHECK(made.judged().status == Status::warning);

  const auto baseline = parse_baseline(sweep_json(made.swept(), {}));
  CHECK(findings_of(made.judged("", &*baseline)) == Strings{"counter_saturated leaf4:6"});
  made.port({"spine2", 4}).symbol_errors = 500;  // It was cleared, and has counted again.
  made.port({"leaf1", 3}).symbol_errors = 200;
  CHECK(findings_of(made.judged("", &*baseline)) == Strings{"link_errors leaf4:6"});

  made.drops = [](const End& at, const MadQuery& query) {
    return at.first == "spine2" && query.target == MadQuery::Target::counters_at_lid;
  };
  CHECK(made.judged("", &*baseline).status == Status::unknown);
}

TEST_CASE("Swapped rails are found without a plan, where the fabric has rails", "[sweep]") {
  SmallTree made;
  for (const auto& [name, leaf] : {std::pair("store mlx5_0", "leaf2"), {"login mlx5_1", "leaf1"}}) {
    made.add_adapter(name);
    made.connect({name, 1}, {leaf, 7});
  }
  CHECK(made.judged().status == Status::ok);
  made.swap({"gpu6 mlx5_0", 1}, {"gpu6 mlx5_1", 1});
  const Assessment assessment = made.judged();
  REQUIRE(findings_of(assessment) == Strings{"miswired gpu6"});
  CHECK_THAT(assessment.findings[0].advice,
             Contains("Plug the cable from leaf4 port 2 into mlx5_1. "
                      "Plug the cable from leaf3 port 2 into mlx5_0."));
  // A record of the faulty subnet hides nothing.
  CHECK(findings_of(made.judged(sweep_json(made.swept(), {}))) == Strings{"miswired gpu6"});

  // With both adapters of each host on one leaf, there are no rails.
  SmallTree plain;
  for (const int host : {2, 3, 6, 7})
    plain.swap({fmt::format("gpu{} mlx5_0", host), 1}, {fmt::format("gpu{} mlx5_1", host), 1});
  CHECK(plain.judged().status == Status::ok);
}

TEST_CASE("Slurm's topology has each host once, under a switch that spans all", "[sweep]") {
  SmallTree made;
  const std::string tree =
      "SwitchName=leaf1 Nodes=gpu[1-4]\nSwitchName=leaf3 Nodes=gpu[5-8]\n"
      "SwitchName=spine1 Switches=leaf[1,3]\n";
  CHECK(topology_of(made) == tree);
  CHECK(topology_of(made, {"gpu2", "gpu9"}) ==
        "# Not in the subnet: gpu9\nSwitchName=leaf1 Nodes=gpu2\n");

  made.nodes["leaf1"].description = "a b\nNodes=x#[";
  made.nodes["gpu8 mlx5_0"].description = "gpu8,evil=1 mlx5_0";
  made.nodes["gpu8 mlx5_1"].description = "MT4123 ConnectX6 Mellanox Technologies";
  made.nodes["gpu7 mlx5_1"].description = "gpu7.example.org HCA-2";
  CHECK(topology_of(made) ==
        "# Left out for lack of a host's name: 2 adapters.\n"
        "SwitchName=a_b_Nodes_x__ Nodes=gpu[1-4]\nSwitchName=leaf3 Nodes=gpu[5-7]\n"
        "SwitchName=spine1 Switches=a_b_Nodes_x__,leaf3\n");

  MadeUpSubnet pair;
  pair.add_fat_tree(2, 0, 2, 1);
  pair.connect({"leaf1", 3}, {"leaf2", 3});
  CHECK_THAT(topology_of(pair), Contains("SwitchName=fabric Switches=leaf[1-2]\n"));
}

TEST_CASE("Every node gets a name of its own", "[sweep]") {
  SmallTree made;
  made.nodes["leaf1"].description = "MF0;core-a:MQM8700/U1";
  made.nodes["leaf2"].description = made.nodes["leaf3"].description = "Quantum";
  made.nodes["leaf4"].description = "";
  made.nodes["spine2"].description = "\033[2J\xff";
  const auto map = parse_node_name_map("\xef\xbb\xbf# switches\r\n0x100 \"top one\" # a spine\r\n");
  Strings names;
  for (const SubnetNode& node : made.swept(24h, 1, *map).nodes) {
    if (node.is_switch) names.push_back(node.name);
  }
  CHECK(names == Strings{"core-a", "top one", " [2J\ufffd", "Quantum (0000:0000:0000:0800)",
                         "Quantum (0000:0000:0000:0d00)", "0000:0000:0000:1200"});
  CHECK_THAT(error_of(parse_node_name_map("\nleaf1 0x100")),
             Contains("line 2: \"leaf1\" is not a GUID"));
  CHECK_THAT(error_of(parse_node_name_map("0x1 a\n0x01 b")), Contains("line 2: 0x01 has the name"));
}

}  // namespace ibmedic::sweep
