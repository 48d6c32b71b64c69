// Plans as people write them, and what comes of comparing them with a subnet.
#include <fmt/core.h>

#include "cli/sweep/output.h"
#include "made_up_subnet.h"
#include "support/test.h"

namespace ibmedic::sweep {
namespace {

// Each cable with its ends in the order of their names, or the error.
std::string cables_in(std::string_view text) {
  const auto plan = parse_plan(text);
  if (!plan) return plan.error().message;
  Strings cables;
  for (const PlannedCable& cable : plan->cables) {
    const auto [one, other] = std::minmax({cable.one.words(), cable.other.words()});
    cables.push_back(one + " - " + other);
  }
  return join(cables, "; ");
}

std::string table_of(const MadeUpSubnet& made) {
  std::string text = "from,from port,to,to port\n";
  for (const auto& [name, node] : made.nodes) {
    for (unsigned port = 1; port < node.ports.size(); ++port) {
      if (const auto& far = node.ports[port].far)
        text += fmt::format("{},{},{},{}\n", name, port, far->first, far->second);
    }
  }
  return text;
}

struct PlannedTree : MadeUpSubnet {
  PlannedTree() {
    add_fat_tree(4, 2, 4, 2);
    table = table_of(*this);
  }
  std::string table;
};

}  // namespace

TEST_CASE("A table of cables is read as spreadsheets save it", "[sweep]") {
  const auto text = GENERATE(
      as<std::string>(), "from,from port,to,to port\nleaf1,3,gpu1,2\nleaf1,33,spine1,7\n",
      "\xef\xbb\xbf\"Rack 7, "
      "\"\"new\"\"\";;;\r\n;;;\r\nSWITCH;Port;Peer;PORT\r\nleaf1;3;gpu1;2\r\n;;;\r\n"
      " leaf1 ; 33,0 ;spine1;7",
      "sep=|\nNode1|Port1|Node2|Port2\nleaf1|P3|gpu1|Port 2\n# uplinks\nleaf1|33.0|spine1|07\n",
      "#StartDevice,StartPort,EndDevice,EndPort,LinkType\nleaf1,3,gpu1,2,Data\nleaf1,33,spine1,7,"
      "Data",
      "B port\tA rack\tA name\tNote\tB name\tA port\n2\tr1\tleaf1\t\"two\nlines\"\tgpu1\t3\n"
      "7\tr1\tleaf1\t\tspine1\t33\n",
      "port,switch,host,host_port\n3,leaf1,gpu1,2\nport,switch,host,host_port\n33,leaf1,spine1,7\n",
      "leaf1,3,gpu1,2\ngpu1,2,leaf1,3\nleaf1,4,,\nleaf1,33,spine1,7\n",
      "Switch 40 \"leaf1\"\n[3] \"gpu1\"[2]\n[33][ext 1] \"spine1\"[7]\n\nHca 2 \"gpu1\"\n"
      "[2] \"leaf1\"[3]\n");
  CHECK(cables_in(text) == "gpu1 port 2 - leaf1 port 3; leaf1 port 33 - spine1 port 7");
}

TEST_CASE("A host's adapter is named in any of its usual places", "[sweep]") {
  for (const std::string_view text : {"switch,port,host,port\nleaf1,3,gpu1,mlx5_2/P1",
                                      "host,hca,hca port,switch,switch port\ngpu1,mlx5_2,1,leaf1,3",
                                      "host,device,port,switch,port\ngpu1,mlx5_2,1,leaf1,3",
                                      "a,a port,b,b port\ngpu1  mlx5_2,1,leaf1,3"})
    CHECK(cables_in(text) == "gpu1 mlx5_2 port 1 - leaf1 port 3");
  CHECK(cables_in("host,adapter,switch,port\ngpu1,mlx5_2,leaf1,3") == "gpu1 mlx5_2 - leaf1 port 3");
}

TEST_CASE("What is ambiguous in a plan gets its line and its cause", "[sweep]") {
  const std::string header = "title\n\nfrom,from port,to,to port,rate\n";
  const auto [row, cause] = GENERATE(table<std::string, std::string>({
      {"leaf1,1/3,gpu1,1", "line 4: \"1/3\" looks like a cage's label"},
      {"leaf1,3-Jan,gpu1,1", "line 4: \"3-Jan\" is neither a port"},
      {"leaf1,1.000,gpu1,1", "line 4: \"1.000\" is neither a port"},
      {"leaf1,255,gpu1,1", "line 4: \"255\" is neither a port"},
      {"leaf1,1,gpu1,1,fast", "line 4: \"fast\""},
      {"leaf1,1,gpu1,1\n,2,gpu2,1", "line 5: a port has no name beside it"},
      {"leaf1,1,gpu1,1\n\nLEAF1,1,gpu2,1", "line 6: LEAF1 port 1 has another cable in line 4"},
      {"leaf1,1,leaf1,1", "line 4: both ends are leaf1 port 1"},
      {"leaf1,1,\"gpu1,1\nleaf1,2,gpu2,1\n", "line 4: a quotation mark is never closed"},
      {"leaf1,1,gpu\"1,1", "line 4: a quotation mark is out of place"},
      {std::string(20000, ','), "line 4: it has more than 16384 cells"},
      {"", "it lists no cable"},
  }));
  CHECK_THAT(cables_in(header + row), Contains(cause));
}

TEST_CASE("What is no plan is refused with what it should be", "[sweep]") {
  CHECK_THAT(cables_in("leaf,spine,host,port\na,b,c,1"), Contains("line 1: it is not clear which"));
  CHECK_THAT(cables_in("leaf1,x,gpu1,1\nleaf1,2,gpu2,1"), Contains("a CSV with a header such as"));
  CHECK_THAT(cables_in("19\" rack\na,a port,b,b port"), Contains("line 1: a quotation mark"));
  CHECK_THAT(cables_in("PK\x03\x04"), Contains("save it as CSV"));
  CHECK_THAT(cables_in(R"({"version": 2, "links": []})"), Contains("newer"));
  CHECK_THAT(cables_in(R"({"version": 1, "links": [{"ends": []}]})"),
             Contains("link 1: an end needs"));
  CHECK_THAT(cables_in("Switch 8 \"a\"\n[1] \"b\"[1]\n[2] \"c"),
             Contains("line 3: it is not a port's"));
}

TEST_CASE("Following the advice on misplaced cables makes the subnet as planned", "[sweep]") {
  // Takes "leaf1 port 2" and the words that follow it off the front of the advice.
  const auto take_end = [](std::string_view& advice, std::string_view following) {
    const std::size_t port = advice.find(" port ");
    const std::size_t end = advice.find(following, port);
    REQUIRE(end != std::string_view::npos);
    const std::string node(advice.substr(0, port));
    const auto number = parse_decimal(advice.substr(port + 6, end - port - 6));
    advice.remove_prefix(end + following.size());
    return MadeUpSubnet::End{node, number.value_or(0)};
  };
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    PlannedTree made;
    const auto any_port = [&] {
      return MadeUpSubnet::End{fmt::format("leaf{}", 1 + dice.below(4)), 1 + dice.below(5)};
    };
    for (unsigned swaps = 1 + seed % 4; swaps > 0; --swaps) {
      const MadeUpSubnet::End one = any_port();
      made.swap(one, any_port());
    }
    const Assessment assessment = made.judged(made.table);
    CHECK(assessment.findings.empty() == (table_of(made) == made.table));

    std::vector<std::pair<MadeUpSubnet::End, MadeUpSubnet::End>> plugs;
    for (const Finding& finding : assessment.findings) {
      CHECK(finding.check == "miswired");
      constexpr std::string_view opening = "Move the cable of ";
      for (std::string_view advice = finding.advice; has_text(advice, opening);) {
        advice.remove_prefix(advice.find(opening) + opening.size());
        const MadeUpSubnet::End fixed = take_end(advice, " from ");
        const MadeUpSubnet::End from = take_end(advice, " to ");
        // No cable is moved twice, so it still leads where the advice says.
        CHECK(made.port(fixed).far == from);
        made.pull(fixed);
        plugs.emplace_back(fixed, take_end(advice, "."));
      }
    }
    for (const auto& [one, other] : plugs) made.connect(one, other);
    CHECK(table_of(made) == made.table);
  }
}

TEST_CASE("What is missing with one switch or host is one finding", "[sweep]") {
  PlannedTree made;
  const std::string record = sweep_json(made.swept(), {});
  SECTION("cables") {
    made.pull({"leaf2", 5});
    made.pull({"gpu3 mlx5_1", 1});
    for (const std::string& plan : {made.table, record})
      CHECK(findings_of(made.judged(plan)) ==
            Strings{"link_missing gpu3 mlx5_1", "link_missing leaf2:5"});
  }
  SECTION("a host") {
    made.pull({"gpu3 mlx5_0", 1});
    made.pull({"gpu3 mlx5_1", 1});
    CHECK(findings_of(made.judged(made.table)) == Strings{"link_missing gpu3"});
  }
  SECTION("a leaf") {
    made.pull({"leaf4", 5});
    made.pull({"leaf4", 6});
    const Assessment assessment = made.judged(record);
    REQUIRE(findings_of(assessment) == Strings{"link_missing leaf4"});
    CHECK_THAT(assessment.findings[0].message, Contains("6 links are missing"));
  }
}

TEST_CASE("A cable in a spare port, and a stranger in a planned one, are miswired", "[sweep]") {
  PlannedTree made;
  made.pull({"leaf1", 2});
  made.connect({"gpu2 mlx5_0", 1}, {"leaf1", 7});
  made.pull({"leaf3", 4});
  made.add_adapter("guest");
  made.connect({"guest", 1}, {"leaf3", 4});
  const Assessment assessment = made.judged(made.table);
  REQUIRE(findings_of(assessment) == Strings{"miswired gpu2 mlx5_0:1", "miswired leaf3:4"});
  CHECK(assessment.findings[0].advice ==
        "Move the cable of gpu2 mlx5_0 port 1 from leaf1 port 7 to leaf1 port 2.");
  CHECK(assessment.findings[1].message ==
        "leaf3 port 4 is cabled to guest port 1, not to gpu8 mlx5_0 port 1.");
}

TEST_CASE("A record still fits after a card is replaced or a node renamed", "[sweep]") {
  PlannedTree made;
  made.nodes["leaf3"].description = made.nodes["leaf4"].description =
      "Quantum Mellanox Technologies";
  const std::string record = sweep_json(made.swept(), {});
  made.nodes["gpu2 mlx5_0"].guid = 0xabc00;
  made.nodes["spine1"].description = "core";
  std::swap(made.nodes["gpu3 mlx5_0"].guid, made.nodes["gpu7 mlx5_1"].guid);
  CHECK(made.judged(record).status == Status::ok);
  std::swap(made.nodes["leaf3"].guid, made.nodes["leaf4"].guid);
  CHECK(made.judged(record).status == Status::warning);
}

TEST_CASE("A plan of a part judges that part, and says what it cannot", "[sweep]") {
  PlannedTree made;
  const std::string header = "switch,port,host,port,rate\n";
  const Assessment part =
      made.judged(header + "LEAF1,2,gpu2.example.org,MLX5_0\n0x300,3,gpu3,mlx5_0");
  CHECK(part.status == Status::ok);
  CHECK_THAT(join(part.notes, ""), Contains("does not cover 22 links"));

  for (const auto& [row, cause] :
       {std::pair("leaf1,2,gpu2,1", "line 2: \"gpu2\" fits 2 nodes"),
        {"leaf1,9,gpu2,mlx5_0", "line 2: leaf1 has no port 9"},
        {"leaf1,,gpu2,mlx5_0", "which port of leaf1"},
        {"leaf1,2,gpu2,mlx5_0\n0x300,2,gpu3,mlx5_0", "line 3: leaf1 port 2 has another"}}) {
    const Assessment assessment = made.judged(header + row);
    CHECK(assessment.status == Status::unknown);
    CHECK_THAT(headline(assessment), Contains(cause));
  }

  CHECK(findings_of(made.judged(header + "leaf1,2,gpu2,mlx5_0,NDR")) ==
        Strings{"link_degraded gpu2 mlx5_0:1"});
  made.set_rate({"leaf1", 2}, 2, 2);
  CHECK(made.judged(header + "leaf1,2,gpu2,mlx5_0,100G").status == Status::ok);
  CHECK(made.judged(sweep_json(made.swept(), {})).status == Status::warning);
}

}  // namespace ibmedic::sweep
