#pragma once

#include "health/history.h"

// What the history keeps of a port's cable: which one it is, and when its symbol errors came.
namespace ibmedic {

std::string symbol_track_of(LinkEnd end);
bool is_symbol_track(std::string_view name);

// While the link is `disturbed`, by going down or coming up, its errors are not counted. Returns
// true if it has learned something that should be saved.
bool follow_cable(PortRecord& record, const CableView* view, Duration now, bool disturbed);

}  // namespace ibmedic
