#pragma once

#include "cli/fleet/ask.h"
#include "cli/fleet/findings.h"

namespace ibmedic::fleet {

struct MemberEvent {
  const Member* member = nullptr;
  const Event* event = nullptr;
};

// One subject's events of the gravest kind that any member has.
struct Suspect {
  const Member* member = nullptr;
  const Event* first = nullptr;
  const Event* last = nullptr;
  std::uint64_t count = 0;
};

// An event with those that are like it on other members at nearly the same time.
struct EventRow {
  const Event* first = nullptr;
  const Member* first_member = nullptr;
  Group members;
};

struct MergedTimeline {
  TimelineQuery query;
  std::vector<MemberEvent> events;  // The oldest comes first, and each member's keep their order.
  std::vector<Suspect> suspects;    // The earliest comes first.
  std::vector<Case> notes;
};

// The result points into `members`.
MergedTimeline merge_timelines(const Members& members, TimelineQuery query);

std::vector<EventRow> rows_of(const std::vector<MemberEvent>& events);

// The switch that all of several suspects on several members are cabled to, or nothing.
std::string common_switch(const std::vector<Suspect>& suspects);

}  // namespace ibmedic::fleet
