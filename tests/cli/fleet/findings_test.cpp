#include <fmt/core.h>

#include "cli/fleet/output.h"
#include "support/test.h"

namespace ibmedic::fleet {
namespace {

// Port P of node N is cabled to port N of the switch leafP, as in a fabric of rails.
Members sound_members(int count, int rails = 4) {
  Members members;
  for (int number = 1; number <= count; ++number) {
    const std::string name = fmt::format("n{}", number);
    Member member{.address = name + ":1",
                  .label = name,
                  .node = name,
                  .has_answered = true,
                  .status = Status::ok,
                  .driver = "vendor 24.10",
                  .knows_all_ports = true};
    for (int rail = 0; rail < rails; ++rail) {
      member.cards.push_back({fmt::format("mlx5_{}", rail), "MT_1", "28.39.1002"});
      member.ports.push_back({fmt::format("mlx5_{}:1", rail), "MT_1", "InfiniBand", true, 400,
                              Peer{fmt::format("leaf{}", rail), fmt::format("0x{}", rail),
                                   static_cast<unsigned>(number)},
                              "0xa", true});
    }
    members.push_back(member);
  }
  return members;
}

void spoil(Member& member, int rail, const std::string& check = "port_down") {
  MemberPort& port = member.ports.at(rail);
  port.is_active = check != "port_down";
  port.reaches_manager = false;
  member.status = Status::critical;
  member.findings.push_back({.check = check,
                             .severity = Severity::critical,
                             .subject = port.subject,
                             .message = port.subject + " is bad."});
}

Strings lines_of(const Members& members) {
  Strings lines;
  for (const FleetFinding& each : summarise(members, Severity::info).findings) {
    lines.push_back(fmt::format("{} {} {}", each.finding.check, each.finding.subject,
                                hostlist_of(each.members)));
  }
  return lines;
}

std::string screen_of(const Members& members, bool is_whole = false) {
  return fleet_text({members, summarise(members, Severity::info), merge_timelines(members, {})},
                    Palette(), is_whole);
}

Event event_at(int second, EventKind kind, const std::string& peer = "") {
  return {.kind = kind,
          .time = WallTime(1'800'000'000s + 1s * second),
          .subject = "mlx5_0:1",
          .message = "It happened.",
          .peer = peer};
}

}  // namespace

TEST_CASE("Like findings are folded, and the worst status counts", "[fleet]") {
  Members members = sound_members(40);
  CHECK(lines_of(members).empty());
  CHECK(summarise(members, Severity::warning).status == Status::ok);
  members[39] = {.address = "n40:1", .label = "n40", .unknown_because = {"exporter: silent"}};
  CHECK(summarise(members, Severity::info).status == Status::unknown);
  for (const int node : {0, 1, 2}) spoil(members[node], 0);
  spoil(members[6], 1);
  CHECK(summarise(members, Severity::info).status == Status::critical);
  CHECK(lines_of(members) == Strings{"port_down mlx5_0:1, mlx5_1:1 n[1-3,7]"});
  CHECK_THAT(screen_of(members), Contains("CRITICAL: 40 nodes: 4 critical, 1 unknown, 35 ok\n") &&
                                     Contains("n[1-3]  mlx5_0:1 is bad.\n") &&
                                     Contains("n7  mlx5_1:1 is bad.\n") &&
                                     Contains("unknown   n40  exporter: silent\n"));
}

TEST_CASE("Many bad links of one switch are one finding", "[fleet]") {
  Members members = sound_members(32);
  for (const int node : {0, 1, 2}) spoil(members[node], 2);
  spoil(members[3], 2, "link_degraded");
  members[3].ports[2].rate_gbps = 200;
  spoil(members[9], 0);
  CHECK(lines_of(members) == Strings{"shared_switch leaf2 n[1-4]", "port_down mlx5_0:1 n10"});
  CHECK_THAT(screen_of(members), Contains("4 of the 32 links that these hosts have to leaf2") &&
                                     Contains("link_degraded (1), port_down (3)"));
}

TEST_CASE("A switch is blamed only where it stands out", "[fleet]") {
  Members members = sound_members(6, 3);
  SECTION("two dead switches are two findings") {
    for (Member& member : members) spoil(member, 0), spoil(member, 1);
    CHECK(lines_of(members) == Strings{"shared_switch leaf0 n[1-6]", "shared_switch leaf1 n[1-6]"});
  }
  SECTION("a fault of every link is no switch's") {
    for (Member& member : members) {
      for (const int rail : {0, 1, 2}) spoil(member, rail, "link_degraded");
    }
    CHECK(lines_of(members) == Strings{"link_degraded mlx5_0:1, mlx5_1:1, mlx5_2:1 n[1-6]"});
  }
  SECTION("the links of one node are that node's") {
    for (const int rail : {0, 1, 2}) {
      members[0].ports[rail].peer->guid = "0x9";
      spoil(members[0], rail);
    }
    CHECK(lines_of(members) == Strings{"port_down mlx5_0:1, mlx5_1:1, mlx5_2:1 n1"});
  }
  SECTION("switches of one name are told apart, and a card's fault is no link's") {
    for (Member& member : members) {
      for (MemberPort& port : member.ports) port.peer->name = "Quantum-2";
      spoil(member, 0, "pkey_missing");
    }
    for (const int node : {0, 1, 2}) spoil(members[node], node);
    CHECK_THAT(join(lines_of(members), "\n"), !Contains("shared_switch"));
  }
}

TEST_CASE("Ports without their subnet manager are one finding for each manager", "[fleet]") {
  Members members = sound_members(4, 2);
  spoil(members[0], 0, "no_subnet_manager");
  CHECK(lines_of(members) == Strings{"no_subnet_manager mlx5_0:1 n1"});
  spoil(members[1], 0, "no_subnet_manager");
  members[1].ports[0].manager.clear();
  CHECK(lines_of(members) == Strings{"shared_subnet_manager 0xa n[1-2]"});
  CHECK_THAT(screen_of(members), Contains("A manager still answers 6 other ports"));

  members = sound_members(4, 2);
  for (Member& member : members) {
    member.ports[1].manager = "0xb";
    for (const int rail : {0, 1}) spoil(member, rail, "no_subnet_manager");
  }
  CHECK(lines_of(members) ==
        Strings{"shared_subnet_manager 0xa n[1-4]", "shared_subnet_manager 0xb n[1-4]"});
  CHECK_THAT(screen_of(members), Contains("Start or restart"));
}

TEST_CASE("The nodes that differ from the rest are named", "[fleet]") {
  Members members = sound_members(9);
  members[0].driver = members[1].driver = "vendor 23.10";
  members[2].cards[1].firmware = "28.36.1010";
  members[3].ports[2].rate_gbps = 200;
  members[4].ports.pop_back();
  members[5].ports[0].is_active = false;
  CHECK(lines_of(members) == Strings{"port_count_differs InfiniBand n[5-6]",
                                     "driver_differs driver n[1-2]", "rate_differs MT_1 n4",
                                     "firmware_differs MT_1 n3"});
  CHECK_THAT(screen_of(members), Contains("OK: 9 nodes: 9 ok; 6 unlike the rest") &&
                                     Contains("is vendor 23.10, against vendor 24.10 on 7 nodes") &&
                                     Contains("is 200 Gb/s, against 400 Gb/s") &&
                                     Contains("n4  mlx5_2:1\n") &&
                                     Contains("ports in use is 3, against 4 on 7 nodes"));
  CHECK(summarise(members, Severity::warning).status == Status::warning);
}

TEST_CASE("Only like things that were read are compared", "[fleet]") {
  Members members = sound_members(5);
  for (Member& member : members) member.ports[3].rate_gbps = 200;
  members[0].driver.clear();
  members[1].cards[0] = {"mlx5_0", "MT_2", "20.1.1"};
  members[1].cards[1].firmware.clear();
  members[2].knows_all_ports = false;
  members[2].ports.pop_back();
  members[3].ports[0].rate_gbps.reset();
  std::swap(members[4].ports[0].rate_gbps, members[4].ports[3].rate_gbps);
  CHECK(lines_of(members).empty());
  members[0].ports[0].rate_gbps = 200;
  CHECK(lines_of(members) == Strings{"rate_differs MT_1 n1"});
}

TEST_CASE("Of two nodes, the one with less is the one that differs", "[fleet]") {
  Members members = sound_members(2);
  members[1].driver = "vendor 5.8";
  members[1].ports[0].rate_gbps = 100;
  CHECK(lines_of(members) == Strings{"rate_differs MT_1 n2", "driver_differs driver n2"});
}

TEST_CASE("The link that fell is the suspect, and not the nodes that felt it", "[fleet]") {
  using enum EventKind;
  Members members = sound_members(50);
  for (Member& member : members) member.events = {event_at(0, transport_errors)};
  CHECK_THAT(screen_of(members), Contains("only saw connections fail"));

  // The third event comes after a step back of the node's clock.
  members[16].events = {event_at(5, link_down, "leaf0 port 17"), event_at(9, link_up),
                        event_at(-99, link_down, "leaf0 port 17")};
  const MergedTimeline merged = merge_timelines(members, {});
  REQUIRE(merged.suspects.size() == 1);
  CHECK(merged.suspects[0].member->label == "n17");
  CHECK(merged.suspects[0].count == 2);
  CHECK(merged.events.back().event == &members[16].events.back());
  const auto rows = rows_of(merged.events);
  REQUIRE(rows.size() == 4);
  CHECK(hostlist_of(rows[0].members) == "n[1-16,18-50]");
  CHECK_THAT(screen_of(members), !Contains("that switch"));

  members[3].events = {event_at(4, link_down, "leaf0 port 4")};
  CHECK(merge_timelines(members, {}).suspects[0].member->label == "n4");
  CHECK_THAT(screen_of(members), Contains("All these links end at leaf0;"));
  members[3].ports[0].peer->guid = "0xff";
  CHECK_THAT(screen_of(members), !Contains("that switch"));
}

TEST_CASE("A large fleet with many faults fits a screen, and says what is left out", "[fleet]") {
  Members members = sound_members(1000, 1);
  for (int node = 0; node < 1000; node += 2) {
    spoil(members[node], 0, "pcie_errors");
    members[node].findings[0].message = fmt::format("{} errors.", node);
    members[node].events = {event_at(100 * node, EventKind::link_down)};
  }
  const std::string screen = screen_of(members);
  CHECK(split(screen, '\n').size() < 40);
  CHECK_THAT(screen, Contains("... (500 nodes)") && Contains("and 496 more lines") &&
                         Contains("485 earlier lines") && Contains("--all"));
  CHECK_THAT(screen_of(members, true), Contains("n999  998 errors.") && !Contains("--all"));
}

TEST_CASE("An answer that is no verdict leaves a node unknown", "[fleet]") {
  for (const char* body :
       {"", "<html>", "[]", "{}", R"({"version":1})", R"({"version":1,"status":"ok"})",
        R"({"version":1,"status":"fine","checks":{},"findings":[]})",
        R"({"version":1,"status":"ok","checks":{},"findings":[7]})",
        R"({"version":2,"status":"ok","checks":{},"findings":[]})"}) {
    Member member;
    CHECK(take_status(member, body).failed());
    CHECK(take_events(member, body, 9).failed());
    CHECK(member.status == Status::unknown);
  }
}

TEST_CASE("An answer's text stays text, and its lists are bounded", "[fleet]") {
  const std::string bad = "a\x1b[2J\nb" + std::string(2000, 'c');
  Json findings = Json::array();
  for (int count = 0; count < 300; ++count) {
    findings.push(Json::object({{"check", bad},
                                {"subject", bad},
                                {"message", bad},
                                {"advice", bad},
                                {"severity", count == 299 ? "critical" : "info"}}));
  }
  Json events = Json::array();
  for (const char* kind : {"of_a_later_release", "link_down", "link_down", "link_down"}) {
    events.push(Json::object({{"time", "2026-12-28T03:12:00Z"},
                              {"kind", kind},
                              {"subject", bad},
                              {"message", bad},
                              {"peer", bad},
                              {"workloads", Strings{bad}}}));
  }
  const std::string body = Json::object({{"version", 1},
                                         {"status", "ok"},
                                         {"node", bad},
                                         {"checks", Json::object()},
                                         {"findings", findings},
                                         {"notes", Strings{bad}},
                                         {"events", events},
                                         {"snapshot", "rubbish"}})
                               .dump();
  Members members(1);
  members[0].address = "10.0.0.1:1";
  REQUIRE(take_status(members[0], body));
  REQUIRE(take_events(members[0], body, 2));
  assign_labels({{"10.0.0.1", 1}}, members);
  CHECK(members[0].status == Status::critical);
  CHECK(members[0].findings.size() == findings_kept);
  CHECK_THAT(screen_of(members, true),
             !Contains("\x1b") && !Contains("\nb") && !Contains(std::string(1025, 'c')) &&
                 Contains("10.0.0.1:1") && Contains("Of its 300 findings") &&
                 Contains("first 2 events") && Contains("cannot read"));
}

TEST_CASE("No two nodes get one label", "[fleet]") {
  const Hosts hosts{{"a", 1},        {"10.0.0.1", 1}, {"10.0.0.2", 1}, {"10.0.0.3", 1},
                    {"10.0.0.4", 1}, {"10.0.0.5", 1}, {"d", 1},        {"d", 2}};
  const Strings nodes{"other", "b", "c", "c", "", "n[1-9]", "d", "d"};
  Members members;
  for (std::size_t at = 0; at < hosts.size(); ++at)
    members.push_back({.address = hosts[at].text(), .node = nodes[at]});
  assign_labels(hosts, members);
  Strings labels;
  for (const Member& member : members) labels.push_back(member.label);
  CHECK(join(labels, " ") == "a b 10.0.0.2:1 10.0.0.3:1 10.0.0.4:1 10.0.0.5:1 d:1 d:2");
}

}  // namespace ibmedic::fleet
