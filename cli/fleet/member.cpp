#include "cli/fleet/member.h"

#include <fmt/core.h>

#include "agent/api/verdict_json.h"
#include "agent/timeline/event_query.h"
#include "base/stored.h"
#include "base/typed_time.h"
#include "health/expectations.h"
#include "model/device_roles.h"
#include "model/driver.h"

namespace ibmedic::fleet {
namespace {

constexpr std::size_t sentence_limit = 1024;
constexpr std::size_t notes_kept = 20;
constexpr std::size_t ports_of_a_device = 8;

std::string name_in(const Json& json) { return printable(json.text().or_empty()); }

void add_note(Strings& notes, std::string_view note) {
  if (notes.size() < notes_kept) notes.push_back(printable(note, sentence_limit));
}

Finding cleaned(Finding finding) {
  for (std::string* name : {&finding.check, &finding.subject}) *name = printable(*name);
  for (std::string* text :
       {&finding.observed, &finding.expected, &finding.message, &finding.advice})
    *text = printable(*text, sentence_limit);
  return finding;
}

void take_verdict(Member& member, Assessment verdict) {
  member.node = printable(verdict.node);
  member.status = verdict.status;
  auto& findings = verdict.findings;
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& one, const Finding& other) {
    return one.severity > other.severity;
  });
  if (findings.size() > findings_kept) {
    add_note(member.notes, fmt::format("Of its {} findings, the worst {} are taken.",
                                       findings.size(), findings_kept));
    findings.resize(findings_kept);
  }
  for (const Finding& finding : findings) {
    member.findings.push_back(cleaned(finding));
    member.status = worse_of(member.status, status_of(finding.severity));
  }
  for (const CheckResult& result : verdict.checks) {
    if (result.blinds_node)
      add_note(member.unknown_because, result.check + ": " + result.unknown_because);
  }
  if (member.status == Status::unknown && member.unknown_because.empty())
    member.unknown_because.emplace_back("it does not say why");
  if (verdict.settling) add_note(member.notes, "It has only just booted, and is not ready yet.");
  for (const std::string& note : verdict.notes) add_note(member.notes, note);
}

MemberPort port_of(const MemberCard& card, const Json& json) {
  MemberPort port{.subject = fmt::format("{}:{}", card.name, json["port"].count().value_or(0)),
                  .board_id = card.board_id,
                  .link_layer = name_in(json["link_layer"])};
  if (const auto state = json["state"].text())
    port.is_active = *state == name_of(PortState::active);
  if (const auto rate = json["rate_gbps"].number()) port.rate_gbps = *rate;
  if (const Json peer = json["peer"]; !name_in(peer["guid"]).empty()) {
    port.peer = Peer{name_in(peer["name"]), name_in(peer["guid"]),
                     static_cast<unsigned>(peer["port"].count().value_or(0))};
  }
  const Json manager = json["subnet_manager"];
  port.reaches_manager = manager["up"].boolean().is(true);
  port.manager = name_in(manager[port.reaches_manager ? "guid" : "last_guid"]);
  return port;
}

// Release fa85c0f marks no device as one for management. A bridge is known by its board, and the
// twin of a multi-plane card by having more ports on the same PCI function.
std::vector<Json> fabric_devices(const Json& devices) {
  std::vector<Json> chosen;
  std::map<std::string, std::size_t> by_function;
  for (const Json& device : devices.items()) {
    const std::vector<Json> ports = device["ports"].items();
    if (is_bridge_board(name_in(device["board_id"])) ||
        (!ports.empty() && ports[0]["group"].text().is(management_group)))
      continue;
    const std::string function = name_in(device["pci_address"]);
    const auto [known, is_new] = by_function.emplace(function, chosen.size());
    if (is_new || function.empty()) {
      chosen.push_back(device);
    } else if (!ports.empty() && ports.size() < chosen[known->second]["ports"].items().size()) {
      chosen[known->second] = device;
    }
    if (chosen.size() > devices_kept) break;
  }
  return chosen;
}

void take_snapshot(Member& member, const Json& snapshot) {
  const Json loaded = snapshot["driver"]["loaded"];
  const std::string flavor = name_in(loaded["flavor"]);
  const std::string version = name_in(loaded["version"]);
  // The kernel's own driver has no version but the kernel's.
  const bool is_inbox = flavor == name_of(Flavor::inbox);
  const std::string build = is_inbox && version.empty() ? name_in(snapshot["kernel"]) : version;
  if (!build.empty()) member.driver = trim(flavor + " " + build);
  member.workloads_unknown_because =
      printable(snapshot["workloads_unknown_because"].text().or_empty(), sentence_limit);

  const std::vector<Json> devices = fabric_devices(snapshot["devices"]);
  if (devices.size() > devices_kept) {
    return add_note(member.notes,
                    fmt::format("With more than {} devices, it is not compared.", devices_kept));
  }
  member.knows_all_ports = snapshot["devices"].is_array();
  for (const Json& device : devices) {
    const MemberCard& card = member.cards.emplace_back(MemberCard{
        name_in(device["name"]), name_in(device["board_id"]), name_in(device["firmware_version"])});
    const std::vector<Json> ports = device["ports"].items();
    member.knows_all_ports &= device["ports"].is_array() && ports.size() <= ports_of_a_device;
    for (std::size_t at = 0; at < std::min(ports.size(), ports_of_a_device); ++at) {
      const MemberPort& port = member.ports.emplace_back(port_of(card, ports[at]));
      member.knows_all_ports &= port.is_active.has_value() && !port.link_layer.empty();
    }
  }
}

std::optional<Event> event_of(const Json& json) {
  const auto time = parse_formatted_time(json["time"].text().or_empty());
  Event event;
  if (!time || !stored::read(json["kind"], event.kind)) return std::nullopt;
  event.time = *time;
  event.after = parse_formatted_time(json["after"].text().or_empty());
  if (event.after > event.time) event.after.reset();
  event.subject = name_in(json["subject"]);
  event.message = printable(json["message"].text().or_empty(), Event::message_limit);
  for (const Json& workload : json["workloads"].items()) {
    if (event.workloads.size() < Event::workload_limit)
      event.workloads.push_back(name_in(workload));
  }
  event.card = name_in(json["card"]);
  event.peer = name_in(json["peer"]);
  event.check = name_in(json["check"]);
  event.severity = name_in(json["severity"]);
  event.count = json["count"].count().value_or(1);
  return event;
}

}  // namespace

const MemberPort* Member::port_named(std::string_view subject) const {
  for (const MemberPort& port : ports) {
    if (port.subject == subject) return &port;
  }
  return nullptr;
}

Outcome take_status(Member& member, std::string_view body) {
  const auto json = open_verdict(body);
  auto verdict = json.then(assessment_of);
  if (!verdict) return verdict.error().within("the answer is no verdict");
  member.has_answered = true;
  take_verdict(member, std::move(*verdict));
  take_snapshot(member, (*json)["snapshot"]);
  return done;
}

Outcome take_events(Member& member, std::string_view body, std::size_t events_kept) {
  const auto json = stored::open_document(body, 1);
  if (!json) return json.error().within("the answer is no timeline");
  if (!(*json)["events"].is_array()) return invalid("the answer is no timeline");
  bool has_strange_ones = false;
  for (const Json& item : (*json)["events"].items()) {
    if (member.events.size() == events_kept) {
      add_note(
          member.timeline_notes,
          fmt::format("Only its first {} events are taken; give a later --since, or fewer hosts.",
                      events_kept));
      break;
    }
    auto event = event_of(item);
    has_strange_ones |= !event;
    if (event) member.events.push_back(std::move(*event));
  }
  if (has_strange_ones)
    add_note(member.timeline_notes, "It has events that this release cannot read.");
  for (const Json& item : (*json)["notes"].items()) {
    // Most nodes of a job have no event of it, and each would list its other workloads.
    const std::string note = item.text().or_empty();
    if (!note.empty() && !note.starts_with(no_event_names)) add_note(member.timeline_notes, note);
  }
  return done;
}

}  // namespace ibmedic::fleet
