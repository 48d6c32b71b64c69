#include "cli/fleet/timeline.h"

#include "health/checks/list.h"

namespace ibmedic::fleet {
namespace {

constexpr Duration same_moment = 1min;
constexpr std::size_t members_to_fold = 3;

// When one link falls, every node of the job counts transport errors. So those name a suspect only
// if nothing graver happened anywhere. Zero is for an event that harms no job.
int gravity_of(const Event& event) {
  using enum EventKind;
  if (event.kind == link_down || event.kind == reboot) return 4;
  if (event.kind == finding_began && event.check != name_of(CheckId::transport_errors))
    return event.severity == name_of(Severity::critical) ? 3 : 2;
  if (event.kind == kernel_event || event.kind == driver_changed) return 2;
  return event.kind == transport_errors ? 1 : 0;
}

std::vector<Suspect> suspects_of(const std::vector<MemberEvent>& events) {
  int gravest = 1;
  for (const MemberEvent& each : events) gravest = std::max(gravest, gravity_of(*each.event));
  std::vector<Suspect> suspects;
  std::map<std::tuple<const Member*, std::string_view, EventKind>, std::size_t> places;
  for (const auto& [member, event] : events) {
    if (gravity_of(*event) < gravest) continue;
    const auto [place, is_new] =
        places.try_emplace({member, event->subject, event->kind}, suspects.size());
    if (is_new) suspects.push_back({member, event});
    suspects[place->second].last = event;
    suspects[place->second].count += event->count;
  }
  return suspects;
}

}  // namespace

MergedTimeline merge_timelines(const Members& members, TimelineQuery query) {
  std::vector<std::pair<WallTime, MemberEvent>> timed;
  Cases notes;
  for (const Member& member : members) {
    // A node knows the order of its own events, even where its clock was set back.
    WallTime latest = WallTime::min();
    for (const Event& event : member.events) {
      latest = std::max(latest, event.time);
      timed.emplace_back(latest, MemberEvent{&member, &event});
    }
    for (const std::string& note : member.timeline_notes) notes.add(member, note);
  }
  std::stable_sort(timed.begin(), timed.end(),
                   [](const auto& one, const auto& other) { return one.first < other.first; });
  MergedTimeline merged{.query = std::move(query), .notes = notes.sorted()};
  for (const auto& [time, each] : timed) merged.events.push_back(each);
  merged.suspects = suspects_of(merged.events);
  return merged;
}

std::vector<EventRow> rows_of(const std::vector<MemberEvent>& events) {
  std::vector<EventRow> bursts;
  std::vector<std::size_t> burst_of;
  std::map<std::tuple<EventKind, std::string_view, std::string_view>, std::size_t> open;
  for (const auto& [member, event] : events) {
    const auto [place, is_new] = open.try_emplace({event->kind, event->subject, event->check});
    if (is_new || event->time - bursts[place->second].first->time > same_moment) {
      place->second = bursts.size();
      bursts.push_back({event, member});
    }
    bursts[place->second].members.insert(member);
    burst_of.push_back(place->second);
  }
  std::vector<EventRow> rows;
  for (std::size_t at = 0; at < events.size(); ++at) {
    const auto& [member, event] = events[at];
    const EventRow& burst = bursts[burst_of[at]];
    if (burst.members.size() < members_to_fold) {
      rows.push_back({event, member, {member}});
    } else if (burst.first == event) {
      rows.push_back(burst);
    }
  }
  return rows;
}

std::string common_switch(const std::vector<Suspect>& suspects) {
  std::set<std::string> switches;
  std::set<std::string> guids;
  Group members;
  for (const Suspect& suspect : suspects) {
    const std::string& peer = suspect.first->peer;
    switches.insert(peer.substr(0, peer.rfind(" port ")));
    members.insert(suspect.member);
    // An event has only the switch's name, which is the same for all that were never given one.
    const MemberPort* port = suspect.member->port_named(suspect.first->subject);
    if (port != nullptr && port->peer) guids.insert(port->peer->guid);
  }
  return switches.size() == 1 && guids.size() <= 1 && members.size() > 1 ? *switches.begin() : "";
}

}  // namespace ibmedic::fleet
