#include "agent/ticket/counters.h"

#include "health/check.h"
#include "model/counters.h"

namespace ibmedic {
namespace {

TicketCounter with_rise(TicketCounter counter, const CounterTrack* track, const Instant& now) {
  counter.name = printable(counter.name);
  if (track == nullptr || (!track->compared && track->rises.empty())) return counter;
  counter.rise = track->since(Duration::min());
  if (!track->rises.empty())
    counter.rising_since = now.wall - (now.steady - track->rises.front().from);
  return counter;
}

}  // namespace

void add_ticket_counters(TicketPort& made, const TicketedPort& port, const FabricView* view,
                         const TicketSources& sources) {
  const auto add = [&](TicketCounters& list, const TicketCounter& counter, const char* prefix) {
    const CounterTrack* track =
        port.record != nullptr ? port.record->track(prefix + counter.name) : nullptr;
    list.push_back(with_rise(counter, track, sources.report.snapshot.taken_at));
  };
  const Port& own = *port.port;
  const AgentCounters* far_end =
      view != nullptr && view->survey.peer_counters ? &*view->survey.peer_counters : nullptr;
  for (const StandardCounter& counter : standard_counters()) {
    const std::string name(counter.file);
    if (const auto value = value_of(counter, own))
      add(made.counters, {name, *value, is_saturated(counter, own)}, "");
    if (far_end != nullptr && counter.is_error() && far_end->values.contains(name))
      add(made.peer_counters, {name, far_end->values.at(name), far_end->is_saturated(name)},
          peer_prefix);
  }
  // A driver has dozens of its own, and nearly all stay at zero. `lifespan` is a setting.
  for (const Counter& counter : own.hardware_counters.or_empty().values) {
    if (counter.value > 0 && counter.name.text() != "lifespan")
      add(made.counters, {counter.name.text(), counter.value}, "");
  }

  if (!own.counters) {
    made.notes.push_back("The port's counters cannot be read" +
                         (own.counters.failed() ? ": " + own.counters.error().message : "."));
  } else if (!own.counters->unreadable.empty()) {
    made.notes.push_back("These counters cannot be read: " + join(own.counters->unreadable, ", "));
  }
  if (far_end == nullptr && view != nullptr && !view->survey.peer_reason.empty())
    made.notes.push_back("The far end gave no counters: " + view->survey.peer_reason);
  for (std::string& note : made.notes) note = printable(note, 1024);
}

}  // namespace ibmedic
