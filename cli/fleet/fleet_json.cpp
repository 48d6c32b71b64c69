#include "agent/timeline/event_output.h"
#include "base/stored.h"
#include "cli/fleet/output.h"

namespace ibmedic::fleet {
namespace {

constexpr int fleet_format_version = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json with_group(Json json, const Group& group) {
  json.set("hosts", hostlist_of(group));
  json.set("addresses", Json::array_of(group, std::mem_fn(&Member::address)));
  return json;
}

Json with_member(Json json, const Member& member) {
  json.set("address", member.address);
  json.set("node", text_or_null(member.node));
  return json;
}

Json cases_json(const std::vector<Case>& cases) {
  return Json::array_of(cases, [](const Case& each) {
    return with_group(Json::object({{"message", each.text}}), each.members);
  });
}

Json member_json(const Member& member) {
  Json json = with_member(Json::object(), member);
  json.set("status", name_of(member.status));
  json.set("findings", stored::write(member.findings));
  json.set("unknown_because", member.unknown_because);
  json.set("notes", member.notes);
  return json;
}

Json finding_json(const FleetFinding& each) {
  Json json = with_group(stored::write(each.finding), each.members);
  json.set("cases", cases_json(each.cases));
  return json;
}

Json suspect_json(const Suspect& suspect) {
  Json json = with_member(to_json(*suspect.first), *suspect.member);
  json.set("count", suspect.count);
  json.set("last_time", format_time(suspect.last->time));
  return json;
}

}  // namespace

Json fleet_json(const FleetReport& report) {
  Json json = Json::object({{"version", fleet_format_version},
                            {"status", name_of(report.summary.status)},
                            {"nodes", Json::array_of(report.members, member_json)},
                            {"findings", Json::array_of(report.summary.findings, finding_json)},
                            {"unknown", cases_json(report.summary.unknown)}});
  if (!report.timeline) return json;
  json.set("events", Json::array_of(report.timeline->events, [](const MemberEvent& each) {
             return with_member(to_json(*each.event), *each.member);
           }));
  json.set("suspects", Json::array_of(report.timeline->suspects, suspect_json));
  json.set("timeline_notes", cases_json(report.timeline->notes));
  return json;
}

}  // namespace ibmedic::fleet
