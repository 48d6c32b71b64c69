#pragma once

#include <string>

#include "base/json.h"
#include "model/event.h"

namespace ibmedic {

// The local time of the event, or the two between which it fell.
std::string event_time_text(const Event& event);
// Its message, with the check of a finding and the workloads.
std::string event_words(const Event& event);
// One line for a person, in local time and without its end.
std::string event_line(const Event& event);
// The same lines with their columns aligned, under a heading that names the time zone.
std::string events_table(const Events& events);

Json to_json(const Event& event);
Json events_json(const std::string& node, const Events& events, const Strings& notes);

void log_event(const Event& event);

}  // namespace ibmedic
