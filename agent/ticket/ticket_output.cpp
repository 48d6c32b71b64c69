#include "agent/ticket/ticket_output.h"

#include <fmt/core.h>

#include "agent/build_info.h"
#include "agent/text/verdict_text.h"
#include "agent/timeline/event_output.h"
#include "base/stored.h"

namespace ibmedic {
namespace {

std::string ticket_section(std::string_view title, std::string_view lines) {
  std::string text = fmt::format("\n{}\n", title);
  for (const std::string_view line : split(lines.empty() ? "none" : lines, '\n')) {
    if (!line.empty()) text += fmt::format("  {}\n", line);
  }
  return text;
}

std::string fact_lines(const TicketFacts& facts) {
  std::string text;
  for (const TicketFact& fact : facts) {
    text += fmt::format("{:15} {}\n", fact.label,
                        fact.value ? *fact.value : "unknown: " + fact.value.error().message);
  }
  return text;
}

std::string counter_lines(const TicketCounters& counters) {
  std::string text;
  for (const TicketCounter& counter : counters) {
    text += fmt::format("{:32} {:>20}", counter.name, counter.value);
    if (counter.rise) text += fmt::format("  +{}", *counter.rise);
    if (counter.rising_since) text += " since " + format_time(*counter.rising_since);
    text += counter.is_saturated ? "  (stopped at its maximum)\n" : "\n";
  }
  return text;
}

std::string card_log_text(const Result<std::vector<CardLogLine>>& lines) {
  if (!lines) return "unknown: " + lines.error().message;
  std::string text;
  for (const CardLogLine& line : *lines)
    text += fmt::format("[{:10.3f}] {}\n", to_seconds(line.stamp), line.text);
  return text;
}

Json with_ticket_facts(Json json, const TicketFacts& facts) {
  Json unknown = Json::object();
  for (const TicketFact& fact : facts) {
    json.set(std::string(fact.key), fact.value);
    if (!fact.value) unknown.set(std::string(fact.key), fact.value.error().message);
  }
  json.set("unknown", unknown);
  return json;
}

Json ticket_counter_json(const TicketCounter& counter) {
  const auto& since = counter.rising_since;
  return Json::object({{"name", counter.name},
                       {"value", counter.value},
                       {"saturated", counter.is_saturated},
                       {"rise", counter.rise ? Json(*counter.rise) : Json()},
                       {"rising_since", since ? Json(format_time(*since)) : Json()}});
}

Json ticket_port_json(const TicketPort& port) {
  Json json = with_ticket_facts(Json::object({{"subject", port.subject}}), port.facts);
  json.set("counters", Json::array_of(port.counters, ticket_counter_json));
  json.set("peer_counters", Json::array_of(port.peer_counters, ticket_counter_json));
  Json cable = Json::object();
  for (const TicketCableEnd& end : port.cable)
    cable.set(std::string(name_of(end.end)),
              with_ticket_facts(Json::object({{"days", end.days}}), end.facts));
  json.set("cable", cable);
  json.set("notes", port.notes);
  return json;
}

Json card_log_line_json(const CardLogLine& line) {
  return Json::object({{"seconds_since_boot", to_seconds(line.stamp)}, {"text", line.text}});
}

}  // namespace

std::string ticket_text(const Ticket& ticket) {
  std::string text = fmt::format("Ticket for {}, made by ibmedic {} at {}\n", ticket.subject,
                                 program_version(), format_time(ticket.made_at));
  text += ticket_section("Findings", details({.findings = ticket.findings}, Palette(), false));
  text += ticket_section("Host", fact_lines(ticket.host));
  text += ticket_section("Card", fact_lines(ticket.card));
  for (const TicketPort& port : ticket.ports) {
    text += ticket_section("Port " + port.subject, fact_lines(port.facts) + join(port.notes, "\n"));
    if (!port.counters.empty())
      text += ticket_section("Counters of " + port.subject, counter_lines(port.counters));
    if (!port.peer_counters.empty())
      text += ticket_section("Counters of its far end", counter_lines(port.peer_counters));
    for (const TicketCableEnd& cable : port.cable) {
      text += ticket_section(
          cable.end == LinkEnd::local ? "Cable at " + port.subject : "Cable at its far end",
          fact_lines(cable.facts) + join(cable.days, "\n"));
    }
  }
  text += ticket_section("Timeline", events_table(ticket.events));
  text += ticket_section("Kernel log of this boot", card_log_text(ticket.kernel_lines));
  return ticket.notes.empty() ? text : text + ticket_section("Notes", join(ticket.notes, "\n"));
}

Json ticket_json(const Ticket& ticket) {
  const auto& lines = ticket.kernel_lines;
  Json unknown = Json::object();
  if (!lines) unknown.set("kernel_lines", lines.error().message);
  return Json::object(
      {{"version", 1},
       {"program_version", program_version()},
       {"time", format_time(ticket.made_at)},
       {"subject", ticket.subject},
       {"findings", stored::write(ticket.findings)},
       {"host", with_ticket_facts(Json::object(), ticket.host)},
       {"card", with_ticket_facts(Json::object(), ticket.card)},
       {"ports", Json::array_of(ticket.ports, ticket_port_json)},
       {"events", Json::array_of(ticket.events, [](const Event& event) { return to_json(event); })},
       {"kernel_lines", lines ? Json::array_of(*lines, card_log_line_json) : Json()},
       {"unknown", unknown},
       {"notes", ticket.notes}});
}

}  // namespace ibmedic
