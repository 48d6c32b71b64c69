#include "agent/timeline/event_output.h"

#include <fmt/core.h>

#include "host/log.h"
#include "host/time_zone.h"

namespace ibmedic {

std::string event_words(const Event& event) {
  const std::string check = event.kind == EventKind::finding_began ? event.check + ": " : "";
  return check + event.message +
         (event.workloads.empty() ? "" : " Held by " + join(event.workloads, ", ") + ".");
}

std::string event_time_text(const Event& event) {
  constexpr std::size_t date_length = 11;
  std::string time = format_local_time(event.time, local_zone_at);
  const std::string after = event.after ? format_local_time(*event.after, local_zone_at) : time;
  if (after == time) return time;
  const bool is_same_day = after.compare(0, date_length, time, 0, date_length) == 0;
  return after + " to " + time.substr(is_same_day ? date_length : 0);
}

std::string event_line(const Event& event) {
  return fmt::format("{}  {}  {}  {}", event_time_text(event), name_of(event.kind), event.subject,
                     event_words(event));
}

std::string events_table(const Events& events) {
  if (events.empty()) return {};
  const std::string zone = format_zone(local_zone_at(events.back().time));
  std::vector<std::array<std::string, 4>> rows{{"Time, " + zone, "Kind", "Subject", "What"}};
  for (const Event& event : events) {
    const std::string own_zone = format_zone(local_zone_at(event.time));
    rows.push_back({event_time_text(event) + (own_zone == zone ? "" : " " + own_zone),
                    std::string(name_of(event.kind)), event.subject, event_words(event)});
  }
  std::array<std::size_t, 3> widths{};
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths.at(column) = std::max(widths.at(column), row.at(column).size());
  }
  std::string text;
  for (const auto& row : rows) {
    text += fmt::format("{:{}}  {:{}}  {:{}}  {}\n", row[0], widths[0], row[1], widths[1], row[2],
                        widths[2], row[3]);
  }
  return text;
}

Json to_json(const Event& event) {
  Json json = Json::object({{"time", format_time(event.time)}});
  if (event.after) json.set("after", format_time(*event.after));
  json.set("kind", name_of(event.kind));
  json.set("subject", event.subject);
  json.set("message", event.message);
  json.set("workloads", event.workloads);
  json.set("count", event.count);
  for (const auto& [key, text] : {std::pair("card", &event.card),
                                  {"peer", &event.peer},
                                  {"check", &event.check},
                                  {"severity", &event.severity}}) {
    if (!text->empty()) json.set(key, *text);
  }
  return json;
}

Json events_json(const std::string& node, const Events& events, const Strings& notes) {
  return Json::object(
      {{"version", 1},
       {"node", node},
       {"events", Json::array_of(events, [](const Event& event) { return to_json(event); })},
       {"notes", notes}});
}

void log_event(const Event& event) {
  using enum EventKind;
  log::DetailList details{{"event", std::string(name_of(event.kind))},
                          {"check", event.check},
                          {"severity", event.severity},
                          {"subject", event.subject},
                          {"peer", event.peer},
                          {"workloads", join(event.workloads, ",")},
                          {"count", event.count > 1 ? std::to_string(event.count) : ""},
                          {"after", event.after ? format_time(*event.after) : ""},
                          {"at", format_time(event.time)}};
  std::erase_if(details, [](const auto& detail) { return detail.second.empty(); });
  const bool is_bad =
      contains(std::array{link_down, transport_errors, kernel_event, finding_began}, event.kind);
  log::write_list(is_bad ? log::Level::warn : log::Level::info, event.message, details);
}

}  // namespace ibmedic
