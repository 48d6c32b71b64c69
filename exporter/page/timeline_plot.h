#pragma once

#include "exporter/page/html.h"
#include "model/event.h"

namespace ibmedic {

// The colour of an event, as the name of a status.
std::string_view tone_of(const Event& event);

// Draws one subject's events between two times. The time for which its link was down is a bar.
Html timeline_plot(const Events& events, WallTime from, WallTime to);

}  // namespace ibmedic
