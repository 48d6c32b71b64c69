#include "base/typed_time.h"

#include "support/test.h"

namespace ibmedic {
namespace {

constexpr WallTime utc_time(int year, int month, int day, Duration clock) {
  return std::chrono::sys_days(std::chrono::year(year) / month / day) + clock;
}

// Central Europe in 2026.
ZoneOffset berlin(WallTime time) {
  const bool is_summer = time >= utc_time(2026, 3, 29, 1h) && time < utc_time(2026, 10, 25, 1h);
  return is_summer ? ZoneOffset{2h, "CEST"} : ZoneOffset{1h, "CET"};
}

// A Tuesday, at 15:03:08 by the local clock.
constexpr WallTime typed_at = utc_time(2026, 12, 29, 14h + 3min + 8s);

std::string typed(std::string_view text) {
  const auto span = parse_typed_time(text, typed_at, berlin);
  return span ? format_time(span->first) : span.error().message;
}

}  // namespace

TEST_CASE("One time, as people and their tools write it") {
  for (const char* text : {"yesterday 03:12",
                           "Yesterday at 3:12",
                           "03:12 yesterday",
                           "Ystday 03:12",
                           "2026-12-28 03:12",
                           " 2026-12-28  03:12:00\r\n",
                           "2026-12-28T03:12",
                           "2026-12-28T03:12:00",
                           "[2026-12-28T03:12:00.000]",
                           "2026-12-28T02:12:00Z",
                           "2026-12-28t02:12:00z",
                           "2026-12-28T03:12:00+01:00",
                           "2026-12-28T03:12:00 01:00",
                           "2026-12-27T21:12:00-0500",
                           "2026-12-28 07:42 +05:30",
                           "2026-12-28 02:12 UTC",
                           "2026-12-28 04:12 GMT+2",
                           "2026-12-28 03:12:00 CET",
                           "2026-12-28T03:12:00,000000+01:00",
                           "2026-12-28_03:12",
                           "2026/12/28 03:12",
                           "20261228T021200Z",
                           "12/28-03:12",
                           "12/28/26-03:12:00",
                           "12/28/2026 3:12 AM",
                           "28/12/2026 03:12",
                           "28.12.2026 03:12",
                           "28.12. 03:12",
                           "28-Dec-2026 03:12",
                           "Dec 28 03:12:00",
                           "28 Dec 03:12",
                           "December 28th, 2026, 3:12am",
                           "monday 03:12",
                           "last Mon 03:12",
                           "Mon Dec 28 03:12:00 CET 2026",
                           "Mon 2026-12-28 03:12:00 CET",
                           "Mon, 28 Dec 2026 02:12:00 GMT",
                           "2026\u201312\u201328\u00a003:12",
                           "1798423920",
                           "@1798423920",
                           "1798423920.000",
                           "1798423920000",
                           "1798423920000000000"}) {
    INFO(text);
    CHECK(typed(text) == "2026-12-28T02:12:00Z");
  }
}

TEST_CASE("A duration counts back from now") {
  for (const char* text : {"2h", "2h ago", "2 hours ago", "-2h", "now-2h", "now - 2h", "120min",
                           "1h 60m", "last 2 hours", "PT2H", "02:00:00 ago"}) {
    INFO(text);
    CHECK(typed(text) == "2026-12-29T12:03:08Z");
  }
  CHECK(typed("an hour ago") == "2026-12-29T13:03:08Z");
  CHECK(typed("3d") == "2026-12-26T14:03:08Z");
  CHECK(typed("last week") == "2026-12-22T14:03:08Z");
  CHECK(typed("now") == "2026-12-29T14:03:08Z");
  CHECK(typed("0") == "1970-01-01T00:00:00Z");
}

TEST_CASE("What a time leaves unsaid is the latest that has begun") {
  CHECK(typed("03:12") == "2026-12-29T02:12:00Z");
  CHECK(typed("15:03") == "2026-12-29T14:03:00Z");
  CHECK(typed("15:04") == "2026-12-28T14:04:00Z");
  CHECK(typed("11 pm") == "2026-12-28T22:00:00Z");
  CHECK(typed("12am") == "2026-12-28T23:00:00Z");
  CHECK(typed("noon") == "2026-12-29T11:00:00Z");
  CHECK(typed("today") == "2026-12-28T23:00:00Z");
  CHECK(typed("tuesday 16:00") == "2026-12-22T15:00:00Z");
  CHECK(typed("Dec 30") == "2025-12-29T23:00:00Z");
  CHECK(typed("Jul 4 3 pm") == "2026-07-04T13:00:00Z");
}

TEST_CASE("A time stands for all of its last unit") {
  const auto length_of = [](const char* text) {
    const TimeSpan span = *parse_typed_time(text, typed_at, berlin);
    return span.last - span.first + 1ms;
  };
  CHECK(length_of("03:12") == 1min);
  CHECK(length_of("03:12:01") == 1s);
  CHECK(length_of("yesterday") == 24h);
  CHECK(length_of("2026-03-29") == 23h);
  CHECK(length_of("2026-10-25") == 25h);
  // The clocks went back that night, so this minute came twice.
  CHECK(length_of("2026-10-25 02:30") == 61min);
}

TEST_CASE("A time that cannot be used gets its cause") {
  for (const char* text : {"03/04/2026", "3/4 03:12", "03.04.2026", "03-04-2026"})
    CHECK_THAT(typed(text), Contains("ambiguous") && Contains("YYYY-MM-DD"));
  CHECK_THAT(typed("90"), Contains("unit"));
  CHECK_THAT(typed("0312"), Contains("colon"));
  CHECK_THAT(typed("26-12-28"), Contains("year in full"));
  CHECK_THAT(typed("2026-02-30"), Contains("no such date"));
  CHECK_THAT(typed("2026-28-12"), Contains("no such date"));
  CHECK_THAT(typed("25:00"), Contains("no such time"));
  CHECK_THAT(typed("15:00 pm"), Contains("from 1 to 12"));
  CHECK_THAT(typed("03:12 IST"), Contains("CET (UTC+01:00)") && Contains("offset"));
  for (const char* text :
       {"", "soon", "03:12 04:00:00", "today yesterday", "3:1", "Dec", "\x1b[2J"})
    CHECK_THAT(typed(text), Contains("write it as") && !Contains("\x1b"));
}

TEST_CASE("A time that is shown can be typed back") {
  Dice dice(3);
  for (int round = 0; round < 500; ++round) {
    const WallTime time = typed_at - Duration(dice.below(400 * 86'400'000ULL));
    for (const std::string& text : {format_time(time), format_local_time(time, berlin)}) {
      const auto span = parse_typed_time(text, typed_at, berlin);
      REQUIRE((span && span->first <= time && time <= span->last));
      const auto damaged = parse_typed_time(dice.damaged(text), typed_at, berlin);
      REQUIRE((!damaged || damaged->first <= damaged->last));
    }
  }
}

}  // namespace ibmedic
