#pragma once

#include <string>

#include "agent/report.h"

namespace ibmedic {

// What a person has asked for, in their own words. Each part may be empty.
struct EventQuery {
  std::string since;
  std::string until;
  std::string subject;
  std::string workload;
  // Without `since`, a day's events are given. With this or a workload, all are.
  bool reaches_back = false;
};

struct EventSelection {
  Events events;
  Strings notes;
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  std::size_t earlier = 0;  // those that would match but for `since`
};

// How the note begins that a workload has no event.
constexpr std::string_view no_event_names = "No event of this node names ";

// Sets `since` and `until`, as select_events() does.
Outcome set_time_range(EventSelection& selection, const EventQuery& query, WallTime now);

// Times are read in the node's time zone, and durations count back from `now`. An event is taken if
// any of the time in which it may have happened is asked for.
Result<EventSelection> select_events(const Timeline& timeline, const EventQuery& query,
                                     const Report& report, WallTime now);

}  // namespace ibmedic
