#include "agent/ticket/ticket.h"

#include <fmt/core.h>

#include "agent/ticket/facts.h"

namespace ibmedic {
namespace {

// A ticket is pasted into a form, so it has at most this many events, and as many kernel lines.
constexpr std::size_t ticket_list_limit = 60;

// The first lines have the cause and the last the outcome. Returns how many it has left out.
template <class T>
std::size_t leave_out_the_middle(std::vector<T>& list) {
  constexpr auto half = static_cast<std::ptrdiff_t>(ticket_list_limit / 2);
  const std::size_t excess = list.size() - std::min(list.size(), ticket_list_limit);
  if (excess > 0) list.erase(list.begin() + half, list.end() - half);
  return excess;
}

// These events can explain what happened to a card next. Their workloads are those of every card,
// so the ticket leaves them out.
bool is_of_whole_node(const Event& event) {
  using enum EventKind;
  return event.card.empty() && contains(std::array{reboot, driver_changed, repair}, event.kind);
}

Events events_about(const TicketSubject& subject, const Events& all, WallTime now) {
  const auto first = std::find_if(all.begin(), all.end(),
                                  [&](const Event& event) { return subject.includes(event); });
  const WallTime start = (first == all.end() ? now : first->time) - 24h;
  Events events;
  for (const Event& event : all) {
    if (subject.includes(event)) {
      events.push_back(event);
    } else if (is_of_whole_node(event) && event.time >= start) {
      events.emplace_back(event).workloads.clear();
    }
  }
  return events;
}

// If there are too many events, those from before the present incident are left out first.
void add_ticket_events(Ticket& ticket, const TicketSubject& subject, const TicketSources& sources) {
  constexpr Duration lead_up = 10min;
  WallTime began = ticket.made_at;
  for (const Finding& finding : ticket.findings)
    began = std::min(began, finding.since.value_or(began));
  Events& events = ticket.events = events_about(subject, sources.timeline.events, ticket.made_at);
  std::size_t earlier = 0;
  while (events.size() - earlier > ticket_list_limit && events[earlier].time < began - lead_up)
    ++earlier;
  events.erase(events.begin(), events.begin() + static_cast<std::ptrdiff_t>(earlier));
  if (const std::size_t left_out = earlier + leave_out_the_middle(events); left_out > 0) {
    ticket.notes.push_back(fmt::format("The timeline leaves out {}; `ibmedic events` has them all.",
                                       count_of(left_out, "event")));
  }
  for (const std::string& note : sources.timeline.notes_since(WallTime::min()))
    ticket.notes.push_back(printable(note, 1024));
}

void add_ticket_kernel_lines(Ticket& ticket, const Result<std::vector<CardLogLine>>& lines) {
  ticket.kernel_lines = lines;
  if (lines.failed()) {
    ticket.kernel_lines = failure_for_ticket(lines.error());
  } else if (!lines) {
    ticket.kernel_lines = failure("the log of this node's kernel cannot be read from here");
  } else if (const std::size_t left_out = leave_out_the_middle(*ticket.kernel_lines)) {
    ticket.notes.push_back(
        fmt::format("The kernel's log has {} more between the first and the "
                    "last {}.",
                    count_of(left_out, "line"), ticket_list_limit / 2));
  }
}

}  // namespace

Ticket make_ticket(const TicketSubject& subject, const TicketSources& sources) {
  const Report& report = sources.report;
  Ticket ticket{printable(subject.text()), report.snapshot.taken_at.wall,
                host_facts_for_ticket(report), card_facts_for_ticket(subject, report.snapshot)};
  for (const TicketedPort& port : subject.ports)
    ticket.ports.push_back(port_for_ticket(subject, port, sources));
  for (const Finding& finding : report.assessment.findings) {
    // A card that is gone may have left its name to another.
    const bool is_its_own = subject.device != nullptr ? subject.includes(finding.subject)
                                                      : finding.subject == subject.identity;
    if (is_its_own) ticket.findings.push_back(finding);
  }
  const auto has_counters = [](const TicketPort& port) { return !port.counters.empty(); };
  if (std::any_of(ticket.ports.begin(), ticket.ports.end(), has_counters)) {
    const Retention& kept = sources.history.retention;
    ticket.notes.push_back(fmt::format(
        "A rise is what ibmedic has seen in the last {} ({} for link_downed), across reboots and "
        "since any `ack`. It leaves out the errors of a link that was going down or coming up.",
        format_duration(kept.errors), format_duration(kept.downs)));
  }
  add_ticket_events(ticket, subject, sources);
  add_ticket_kernel_lines(ticket, sources.kernel_lines);
  return ticket;
}

}  // namespace ibmedic
