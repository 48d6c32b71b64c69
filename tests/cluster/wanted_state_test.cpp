#include "cluster/wanted_state.h"

#include <set>

#include "cluster/report_schedule.h"
#include "support/test.h"

namespace ibmedic {
namespace {

Assessment with_fault(const char* check, const char* subject = "mlx5_0:1") {
  return {Status::critical, {}, {{check, Severity::critical, subject}}};
}

struct Watcher {
  ClusterSettings settings{.scheduler = Scheduler::slurm, .node_name = "n1", .keep_jobs_off = true};
  Incidents incidents;
  Result<Journal> journal = Journal();
  NodeRecord shown;
  Counts acknowledgements;
  Moment now{{WallTime(1'800'000'000s), 1h}, "boot"};
  bool is_being_repaired = false;
  bool is_driver_external = false;
  bool has_failed_job = false;
  Looker looker = Looker::keeper;
  Sight sight;

  // Looks at the node a while later, and returns whether its mark then keeps jobs off.
  bool look(const Assessment& assessment, Duration later = 1min) {
    now.time = now.time + later;
    incidents = advance_incidents(incidents,
                                  {assessment,
                                   acknowledgements,
                                   now,
                                   {},
                                   is_being_repaired,
                                   is_driver_external,
                                   has_failed_job,
                                   {},
                                   looker,
                                   sight},
                                  {settings.hold, settings.relapses});
    shown.marks = wanted_marks(settings, {incidents, journal, now}, shown).marks;
    return shown.marks.fault.has_value();
  }

  std::optional<NodeCondition> condition() const { return condition_of(settings, incidents, now); }

  const Assessment down = with_fault("port_down");
  const Assessment blind{Status::unknown, {{"port_down", Status::unknown, "it hangs", true}}};
};

}  // namespace

TEST_CASE_METHOD(Watcher,
                 "A finding is told once it has lasted, and a blind node keeps what it has") {
  CHECK_FALSE(look(down));
  CHECK_FALSE(condition());
  CHECK(look(down));
  is_being_repaired = true;
  CHECK(look({}));
  is_being_repaired = false;
  CHECK(look(blind));
  CHECK_FALSE(condition());
  CHECK(look(blind));
  CHECK(condition() == NodeCondition{Status::unknown, "", "the node cannot be judged"});
  CHECK_FALSE(look({}));
}

TEST_CASE_METHOD(Watcher, "A hold is for one subject, whichever check finds it at fault") {
  for (const char* port : {"mlx5_0:1", "mlx5_1:1", "mlx5_2:1", "mlx5_0:1"})
    CHECK_FALSE(look(with_fault("port_down", port), 40s));
  CHECK_FALSE(look(with_fault("link_flapping"), 40s));
  CHECK(look(with_fault("no_subnet_manager"), 40s));
}

TEST_CASE_METHOD(Watcher, "A link that is down and up for 20 s is drained once, while it flaps") {
  const Assessment flapping = with_fault("link_flapping");
  Strings reasons;
  for (int second = 0; second < 280; second += 10) {
    const bool is_down = second % 40 < 20;
    CHECK(look(is_down ? down : second < 100 ? Assessment() : flapping, 10s) == (second >= 80));
    if (shown.marks.fault && (reasons.empty() || reasons.back() != *shown.marks.fault))
      reasons.push_back(*shown.marks.fault);
  }
  CHECK(reasons == Strings{"port_down mlx5_0:1", "link_flapping mlx5_0:1"});
  CHECK(incidents.subjects["mlx5_0:1"].relapses.value_or(Relapses()).faults.size() == 1);
  SECTION("and is called down again once it stays so") {
    look(down);
    look(down);
    CHECK(shown.marks.fault == "port_down mlx5_0:1");
  }
  SECTION("and is given back once it has stopped") {
    look(flapping, 14min);
    CHECK_FALSE(look({}));
    CHECK_FALSE(incidents.subjects["mlx5_0:1"].began);
  }
}

TEST_CASE_METHOD(Watcher, "A fault that keeps coming back is kept off until a hold has passed") {
  const Assessment fault = with_fault(GENERATE("no_subnet_manager", "device_unresponsive"));
  for (int second = 0; second < 600; second += 20)
    CHECK(look(second % 40 == 0 ? fault : Assessment(), 20s) == (second >= 80));
  CHECK_FALSE(condition());
  CHECK(look({}, 59s));
  CHECK_FALSE(look({}, 1s));
  CHECK(condition() == NodeCondition{Status::ok, "", "no finding"});
}

TEST_CASE_METHOD(Watcher, "Short drops that are a hold apart drain nothing") {
  for (int drop = 0; drop < 5; ++drop) {
    CHECK_FALSE(look(down));
    CHECK_FALSE(look({}, 55s));
  }
}

TEST_CASE_METHOD(Watcher, "A repair's hold runs on while a link flaps, but not through a break") {
  const Assessment flapping = with_fault("link_flapping");
  for (const Assessment* found : {&flapping, &down, &flapping, &down, &flapping}) look(*found, 20s);
  CHECK(incidents.has_lasted(flapping.findings[0], now, 80s));
  const Assessment init = with_fault("no_subnet_manager");
  look(init, 20s);
  CHECK_FALSE(incidents.has_lasted(init.findings[0], now, 1s));
  look({}, 5s);
  look(down, 5s);
  CHECK_FALSE(incidents.has_lasted(down.findings[0], now, 1s));
}

TEST_CASE_METHOD(Watcher, "Only a look that sees as much as the one that found a fault ends it") {
  looker = GENERATE(Looker::keeper, Looker::actor);
  look(down);
  REQUIRE(look(down));
  looker = GENERATE(Looker::actor, Looker::onlooker, Looker::guest);
  for (const Sight& less : {Sight{"", "only mlx5_1"}, Sight{"", "", {"mad"}}}) {
    sight = less;
    CHECK(look({}));
  }
  sight = {};
  CHECK(look({}) == (looker == Looker::guest));
}

TEST_CASE_METHOD(Watcher, "A fault on a device that the node's own filter hides keeps no drain") {
  looker = Looker::onlooker;
  look(down);
  looker = Looker::actor;
  sight.device_filter = "not mlx5_0";
  shown.marks.fault = "port_down mlx5_1:1";
  CHECK_FALSE(look({}));
}

TEST_CASE_METHOD(Watcher, "A failed prolog drains at once, though another look has overtaken it") {
  REQUIRE_FALSE(look(down));
  has_failed_job = true;
  looker = Looker::guest;
  CHECK(look(down, GENERATE(1s, -1s)));
}

TEST_CASE_METHOD(Watcher, "The hold of a port that is down at boot begins with the grace's end") {
  const Assessment coming{Status::ok, {}, {{"port_down", Severity::info, "mlx5_0:1"}}, {}, true};
  look(coming);
  const WallTime first_seen = now.time.wall;
  CHECK_FALSE(look(coming));
  CHECK_FALSE(look(down));
  Assessment dated = down;
  date_findings(dated, incidents, now.time.wall);
  CHECK(dated.findings[0].since == first_seen);
  CHECK(look(down));
}

TEST_CASE_METHOD(Watcher, "A check that cannot tell ends no drain, even with the incidents lost") {
  look(down);
  REQUIRE(look(down));
  const Assessment unknown{Status::ok, {{"port_down", Status::unknown, "it hangs"}}};
  CHECK(look(unknown));
  incidents = {};
  CHECK(look(unknown));
  CHECK_FALSE(look({}));
}

TEST_CASE_METHOD(Watcher, "A look from before the last change does not undo it") {
  look(down);
  REQUIRE(look(down));
  CHECK(look({}, -61s));
}

TEST_CASE_METHOD(Watcher,
                 "A link that fails three times in a day is held until it is acknowledged") {
  const auto relapse = [&] {
    look(down);
    look(down);
    return look({});
  };
  relapse();
  now.time = now.time + 25h;
  relapse();
  CHECK_FALSE(relapse());
  CHECK(relapse());
  CHECK(look({}, 100h));
  CHECK(condition().value_or(NodeCondition()).check == "link_relapsed");
  acknowledgements["mlx5_0:1"] = 1;
  CHECK_FALSE(look({}));
  CHECK_FALSE(relapse());
}

TEST_CASE_METHOD(Watcher, "No taint keeps another owner's driver from a node that lacks it") {
  settings = {.scheduler = Scheduler::kubernetes, .keep_jobs_off = true, .hold = 0s};
  CHECK(look(with_fault("driver_missing", "driver")));
  is_driver_external = true;
  CHECK_FALSE(look(with_fault("driver_missing", "driver")));
  CHECK(look(down));
}

TEST_CASE_METHOD(Watcher, "First reports are spread out, and an unmarked node then makes none") {
  look({});
  const Moment start = now;
  std::set<Duration> delays;
  for (int node = 0; node < 50; ++node) {
    ReportSchedule schedule(30s);
    for (now = start; !schedule.is_due(settings, {incidents, journal, now}, {}, false);)
      now.time = now.time + 30s;
    delays.insert(elapsed(start, now));
    const MarksNote unmarked{"n1", now, true};
    now.time = now.time + 1000h;
    CHECK_FALSE(schedule.is_due(settings, {incidents, journal, now}, unmarked, false));
    now.boot_id = "next boot";
    CHECK(schedule.is_due(settings, {incidents, journal, now}, unmarked, false));
  }
  CHECK((delays.size() > 3 && *delays.rbegin() <= 5min));
}

TEST_CASE_METHOD(Watcher, "A node that the cap refuses rests for long, whatever else it finds") {
  settings.hold = 0s;
  ReportSchedule schedule(30s);
  look(down);
  const MarksNote refused{"n1", now, false, true};
  const auto is_due = [&] {
    return schedule.is_due(settings, {incidents, journal, now}, refused, true);
  };
  for (const char* port : {"mlx5_1:1", "mlx5_2:1", "mlx5_3:1", "mlx5_4:1"}) {
    look(with_fault("port_down", port));
    CHECK_FALSE(is_due());
  }
  look(down, 11min);
  CHECK(is_due());
}

}  // namespace ibmedic
