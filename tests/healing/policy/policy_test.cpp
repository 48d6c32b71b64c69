#include "healing/policy/policy.h"

#include "support/test.h"

namespace ibmedic {
namespace {

struct Healer {
  HealingSettings settings{.mode = HealingMode::enforce,
                           .standalone = true,
                           .remedies = {{.name = "reload", .checks = {"driver_drift"}}}};
  Journal journal;
  Moment now{{WallTime(1'800'000'000s), 1h}, "first boot"};
  std::vector<Finding> findings{{.check = "driver_drift"}};

  // Describes the first plan as "<remedy>", or as "<remedy>: <closed gates>" if it is blocked.
  std::string next() const {
    const auto plans = plan_repairs(settings, journal, findings, {now, false, now.time.steady});
    if (plans.empty()) return "nothing";
    std::string text = plans[0].remedy.name;
    for (const Block& block : plans[0].blocks) text += ": " + std::string(name_of(block.reason));
    return text;
  }

  void attempt(Ending ending) {
    journal.add({.remedy = next(), .started = now});
    journal.end_attempt(ending, "", now);
  }

  void wait(Duration time) { now.time = now.time + time; }
};

}  // namespace

TEST_CASE_METHOD(Healer, "The cooldown doubles with each failure, and then the limit holds") {
  for (const Duration rest : {30min, 60min}) {
    attempt(Ending::failed);
    wait(rest - 1s);
    CHECK(next() == "reload: cooldown");
    wait(1s);
    CHECK(next() == "reload");
  }
  attempt(Ending::failed);
  wait(24h * 365);
  CHECK(next() == "reload: max_attempts");
  journal.reset(now);
  CHECK(next() == "reload");
}

TEST_CASE_METHOD(Healer, "Successes count too, so a repair that does not last cannot loop") {
  for (int boot = 0; boot < 3; ++boot) {
    attempt(Ending::healed);
    wait(1h);
    now.boot_id += "+";
  }
  CHECK(next() == "reload: max_attempts");
}

TEST_CASE_METHOD(Healer, "A jump of the wall clock neither ends nor stretches a cooldown") {
  attempt(Ending::failed);
  now.time.wall += 24h;
  CHECK(next() == "reload: cooldown");
  now.time.wall -= 48h;
  wait(30min);
  CHECK(next() == "reload");
}

TEST_CASE_METHOD(Healer, "The next remedy takes over at the limit, after the cooldown") {
  settings.max_attempts = 1;
  settings.remedies.push_back({.name = "reinstall", .checks = {"driver_drift"}});
  attempt(Ending::failed);
  CHECK(next() == "reinstall: cooldown");
  wait(30min);
  attempt(Ending::failed);
  CHECK(next() == "reload: max_attempts");
}

TEST_CASE_METHOD(Healer,
                 "A long healthy spell gives the attempts back, and one with a gap does not") {
  settings.max_attempts = 1;
  attempt(Ending::healed);
  const auto look = [&](Status status) {
    journal.remedies = follow_healthy_spells(settings, journal.remedies,
                                             {status, {{"driver_drift", status}}}, now);
  };
  wait(6 * 24h);
  look(GENERATE(Status::warning, Status::unknown));
  look(Status::ok);
  wait(6 * 24h);
  look(Status::ok);
  CHECK(next() == "reload: max_attempts");
  wait(24h);
  look(Status::ok);
  CHECK(next() == "reload");
}

TEST_CASE("A window is open on its days, and past midnight from the day on which it begins") {
  using namespace std::chrono;
  const auto is_open = [](std::string_view text, day date, Duration time) {
    return Window::parse(text)->is_open(sys_days(2027y / January / date) + time);
  };
  const day friday{1};
  CHECK(is_open("Mon-Fri 22:00-04:00", friday, 22h));
  CHECK(is_open("Mon-Fri 22:00-04:00", friday + days(1), 4h - 1ms));
  CHECK_FALSE(is_open("Mon-Fri 22:00-04:00", friday + days(1), 4h));
  CHECK_FALSE(is_open("Mon-Fri 22:00-04:00", friday + days(3), 1h));
  CHECK(is_open("saturday, Sun 0:00-24:00 UTC", friday + days(2), 24h - 1ms));
  CHECK(is_open("Fri-Mon 01:00-02:00", friday + days(3), 1h));
  CHECK_FALSE(is_open("01:00-02:00", friday, 59min));
  for (const char* wrong :
       {"", "Sat", "Sut 01:00-02:00", "1-2", "01:00-01:00", "01:00-25:00", "01:00-02:00 CET"})
    CHECK_THAT(error_of(Window::parse(wrong)), Contains("is not a window"));
}

TEST_CASE_METHOD(Healer, "Info and other checks start nothing") {
  findings = {{.check = "driver_drift", .severity = Severity::info}, {.check = "port_down"}};
  CHECK(next() == "nothing");
}

TEST_CASE_METHOD(Healer, "The journal stays bounded, keeps its counts, and reads back whole") {
  for (int count = 0; count < 250; ++count) {
    journal.add({.remedy = "reload", .started = now, .findings = findings, .exit_code = 1});
    journal.end_attempt(Ending::failed, "it failed", now);
  }
  const auto read = parse_journal(to_text(journal));
  REQUIRE(read);
  CHECK(to_text(*read) == to_text(journal));
  CHECK(read->entries.size() == Journal::entry_limit);
  CHECK(read->record_of("reload").attempts == 250);
}

TEST_CASE_METHOD(Healer, "A journal that is cut short never reads as one with attempts to spare") {
  attempt(Ending::failed);
  const std::string text = to_text(journal);
  for (std::size_t size = 0; size + 1 < text.size(); ++size)
    REQUIRE(parse_journal(text.substr(0, size)).failed());
}

}  // namespace ibmedic
