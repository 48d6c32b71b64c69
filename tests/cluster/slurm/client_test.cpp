// The states that the real Slurm of tests/rigs/test_slurm.py is slow to reach, or cannot reach.
#include "cluster/slurm/client.h"

#include <fmt/core.h>

#include "cluster/slurm/marks.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// It has no sinfo, and notes each update without making it.
struct CannedSlurm {
  std::string own = "State=IDLE";
  std::string others;
  std::string reservations =
      "last_update_time=1800000000, records=0\nNo reservations in the system";
  std::string config = "\nSuspendProgram = (null)\nSuspendTime = INFINITE\n";
  Strings updates;
  std::function<void()> after_update = [] {};
  WallTime own_clock{1'800'000'000s + 24h};

  std::unique_ptr<SchedulerClient> client = make_slurm_client(
      {.node_name = "n1", .max_excluded = 1, .repair_budget = 1, .expectation = "any"},
      [this](std::string_view program, const Strings& words) { return answer(program, words); },
      [this] { return own_clock; });

  Result<std::string> answer(std::string_view program, const Strings& words) {
    if (program == "sinfo") return Error{Cause::absent, "no such file"};
    if (words.back() == "reservation") return reservations;
    if (words.back() == "config") return config;
    if (words[0] != "update")
      return "NodeName=n1\n   CPUAlloc=0\n   " + own + "\n\n" +
             (words.back() == "n1" ? "" : others);
    updates.push_back(join({words.begin() + 2, words.end()}, "|"));
    after_update();
    return std::string();
  }

  Outcome write(const WantedMarks& wanted) const { return client->write({}, wanted); }
};

std::string slurm_record(std::string_view state, std::string_view reason) {
  return fmt::format("State={}\n   Reason={} [root@1799999000]", state, reason);
}

constexpr const char* slurm_fault = "State=IDLE+DRAIN\n   Reason=ibmedic fault: port_down";

}  // namespace

TEST_CASE("An administrator's words in a reason or a comment stay words") {
  const auto nodes = parse_slurm_nodes(
      "NodeName=n1 Arch=x86_64\n   CPUAlloc=0 CPUTot=8\n   State=IDLE+DRAIN ThreadsPerCore=1\n"
      "   Reason=see ibmedic fault: State=IDLE [x] [root@2026-01-01T00:00:00]\n"
      "          State=DOWN\n   Comment=NodeName=n9\nState=DOWN\n\n"
      "NodeName=n2\n   CPUAlloc=0\n   State=IDLE+COMPLETING\n   Comment=(null)\n");
  REQUIRE(nodes.size() == 2);
  CHECK(nodes[0].reason == "see ibmedic fault: State=IDLE [x]");
  CHECK(parse_slurm_reason(nodes[0]).author == SlurmReason::Author::other);
  CHECK((!nodes[0].has_jobs && !nodes[0].is("DOWN")));
  CHECK(nodes[0].comment == "NodeName=n9\nState=DOWN");
  CHECK((nodes[1].has_jobs && nodes[1].comment.empty()));

  const std::string comment = "rack  4,\nrow 2";
  const std::string marked = with_comment_word(comment, slurm_word::slot, "soon");
  CHECK(find_comment_word(marked, slurm_word::slot) == "soon");
  CHECK(without_comment_word(marked, slurm_word::slot) == comment);
}

TEST_CASE("A record of sinfo is read after warnings, and once for all partitions") {
  const std::string record =
      join({"1", "n1", "mixed+drain", "2/0/6/8", "a|b", "(null)", "\n"}, "\x1f");
  const auto node = parse_sinfo_node("sinfo: warning: old key\n" + record + record);
  REQUIRE(node);
  CHECK((node->name == "n1" && node->is("DRAIN") && node->has_jobs && node->reason == "a|b"));
  for (std::size_t length = 0; length + 1 < record.size(); ++length)
    CHECK_FALSE(parse_sinfo_node(record.substr(0, length)));
}

TEST_CASE("A summary cannot pass for words that Slurm has appended") {
  const SlurmNode node{.state = {"DRAIN"}, .reason = fault_reason("a  : b \"c\"")};
  CHECK(parse_slurm_reason(node).marks.fault == "a: b 'c'");
}

TEST_CASE_METHOD(CannedSlurm, "Giving a node back leaves to Slurm what is Slurm's") {
  const auto [state, appended, update] = GENERATE(table<std::string, std::string, std::string>({
      {"IDLE+DRAIN", "", "State=UNDRAIN"},
      {"ALLOCATED+DRAIN+REBOOT_REQUESTED", "", "State=UNDRAIN"},
      {"IDLE+DRAIN+POWER_DOWN", "", "Reason=POWER_DOWN_ASAP"},
      {"DOWN+DRAIN", " : Not responding", "State=UNDRAIN|Reason=Not responding"},
      {"DOWN", " : reboot issued : reboot complete", "State=UNDRAIN|Reason=reboot complete"},
      {"IDLE+DRAIN+INVALID_REG", "", "Reason=Invalid registration"},
      {"IDLE+DRAIN", " : Low RealMemory", "Reason=Low RealMemory"},
  }));
  own = slurm_record(state, "ibmedic fault: port_down" + appended);
  CHECK(client->read_node()->marks.fault == "port_down");
  CHECK(client->read_node()->other_owner.empty() == (state + appended == "IDLE+DRAIN"));
  CHECK(write({}));
  CHECK(updates == Strings{update});
}

TEST_CASE_METHOD(CannedSlurm, "A node whose clock is wrong judges deadlines by slurmctld's") {
  own_clock = WallTime(1'800'000'000s + GENERATE(24h, -24h));
  const auto holder = [](const char* deadline) {
    return slurm_record("DOWN+DRAIN",
                        repair_reason(RepairMark::repairing, deadline) + " : Not responding");
  };
  own = holder("2027-01-15T08:00:01Z");
  others = fmt::format("NodeName=live\n   {}\nNodeName=late\n   {}\nNodeName=junk\n   {}\n", own,
                       holder("2027-01-15T07:59:59Z"), holder("soon"));
  CHECK((client->read_node()->holds_slot && !client->read_node()->is_overdue));
  CHECK(client->read_fleet()->other_holders == Strings{"live"});
  CHECK(client->read_fleet()->failed == Strings{"late", "junk"});
  own = "State=IDLE";
  CHECK(write({{.repair = RepairMark::draining}, 1h}));
  CHECK(updates ==
        Strings{"State=DRAIN|Reason=ibmedic repair: draining until 2027-01-15T09:00:00Z"});
}

TEST_CASE_METHOD(CannedSlurm, "No slot is taken without a length") {
  CHECK(write({{.repair = RepairMark::draining}}).error().cause == Cause::denied);
  CHECK(updates.empty());
}

TEST_CASE_METHOD(CannedSlurm, "A node that loses the race for the last place steps back") {
  const bool was_cut_short = GENERATE(false, true);
  after_update = [this] {
    own = std::string(slurm_fault) + "\n   Comment=ibmedic-uncounted";
    others = std::string("NodeName=n2\n   ") + slurm_fault;
  };
  if (was_cut_short) after_update();
  CHECK(client->read_node()->has_leftovers == was_cut_short);
  CHECK(write({{"port_down"}}).error().cause == Cause::denied);
  CHECK(updates.back() == "State=UNDRAIN|Comment=");
}

TEST_CASE_METHOD(CannedSlurm, "A repair that loses the race for the budget is not counted") {
  after_update = [this] {
    own = "State=IDLE\n   Comment=ibmedic:any=1";
    others = "NodeName=n2\n   " + own;
  };
  CHECK(client->count_repair().is(false));
  CHECK(updates == Strings{"Comment=ibmedic:any=1", "Comment="});
}

TEST_CASE_METHOD(CannedSlurm, "Power saving is ruled out only by a promise to this node") {
  const auto [setting, record, is_safe] = GENERATE(table<std::string, std::string, bool>({
      {"", "", false},
      {"SuspendExcStates = DOWN,DRAIN", "", true},
      {"SuspendExcStates = DOWN", "", false},
      {"SuspendExcNodes = n[1-8]:2", "", false},
      {"", "LastBusyTime=None SuspendTime=INFINITE", true},
  }));
  config = "\nSuspendProgram = /bin/off\nSuspendTime = 300 sec\n" + setting + "\n";
  own += "\n   " + record;
  CHECK(client->read_fleet()->power_saving.empty() == is_safe);
}

TEST_CASE_METHOD(CannedSlurm, "An answer of Slurm that cannot be parsed is an error") {
  REQUIRE(client->read_fleet());
  const auto answer = GENERATE(&CannedSlurm::own, &CannedSlurm::reservations, &CannedSlurm::config);
  this->*answer = "junk";
  CHECK(client->read_fleet().failed());
  CHECK(client->read_jobs().failed() == (answer == &CannedSlurm::own));
  CHECK(client->read_pause().failed() == (answer == &CannedSlurm::reservations));
}

}  // namespace ibmedic
