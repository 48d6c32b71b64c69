#include "cluster/node_condition.h"

#include "cluster/slurm/scontrol.h"
#include "support/test.h"

namespace ibmedic {
namespace {

struct Watcher {
  ClusterSettings settings{.keep_jobs_off = true};
  ConditionHistory memory;
  Counts acknowledgements;
  Moment now{{WallTime(1'800'000'000s), 1h}, "boot"};

  std::optional<NodeCondition> look(const Assessment& assessment, bool is_being_repaired = false) {
    now.time = now.time + 1min;
    return advance_condition(settings, {assessment, acknowledgements, now, is_being_repaired},
                             memory);
  }
};

const Assessment down{Status::critical, {}, {{"port_down", Severity::critical, "mlx5_0:1"}}};

}  // namespace

TEST_CASE_METHOD(Watcher,
                 "A finding is told once it has lasted, and a blind node keeps what it has") {
  CHECK_FALSE(look(down));
  CHECK(look(down)->keeps_jobs_off == true);
  CHECK_FALSE(look({}, true));
  const Assessment blind{Status::unknown, {{"port_down", Status::unknown, "it hangs", true}}};
  CHECK_FALSE(look(blind));
  CHECK(look(blind) == NodeCondition{Status::unknown, "", "the node cannot be judged"});
  CHECK(look({})->keeps_jobs_off == false);
}

TEST_CASE_METHOD(Watcher,
                 "A link that fails three times in a day is held until it is acknowledged") {
  const auto relapse = [&] {
    look(down);
    look(down);
    return look({})->keeps_jobs_off;
  };
  relapse();
  now.time = now.time + 25h;
  relapse();
  CHECK(relapse() == false);
  CHECK(relapse() == true);
  now.time = now.time + 100h;
  CHECK(look({})->check == "link_relapsed");
  acknowledgements["mlx5_0:1"] = 1;
  CHECK(look({})->status == Status::ok);
  CHECK(relapse() == false);
}

TEST_CASE("An administrator's words in a reason or a comment stay words") {
  const auto nodes = parse_slurm_nodes(
      "NodeName=n1 Arch=x86_64\n   CPUAlloc=0 CPUTot=8\n   State=IDLE+DRAIN ThreadsPerCore=1\n"
      "   Reason=see ibmedic fault: State=IDLE [x] [root@2026-01-01T00:00:00]\n   "
      "Comment=NodeName=n9\n\n"
      "NodeName=n2\n   CPUAlloc=0\n   State=IDLE+COMPLETING\n   Comment=(null)\n");
  REQUIRE(nodes.size() == 2);
  CHECK(nodes[0].reason == "see ibmedic fault: State=IDLE [x]");
  CHECK((nodes[0].has_foreign_reason() && !nodes[0].has_jobs && nodes[0].comment == "NodeName=n9"));
  CHECK((nodes[1].has_jobs && nodes[1].comment.empty()));
}

}  // namespace ibmedic
