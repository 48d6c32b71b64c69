#pragma once

#include "health/history_step.h"

// What the history keeps of one port's link: when it fell, and when its counters rose.
namespace ibmedic {

// What the port's state shows, against the look before.
struct LinkChange {
  bool was_down = false;
  bool fell = false;
  bool reloaded = false;  // the driver has let go of the card in between
};

// Counts a fall that the port's state has shown.
void count_fall(const HistoryStep& step, PortRecord& record);

// A collection can see the link go down just before the device is removed. That fall has been
// counted by then, and turns out to have been the driver's doing.
void take_back_unload(HistoryStep& step, PortRecord& record);

// Follows the counters of the port, of its far end and of its cable, and drops old rises.
void follow_tracks(HistoryStep& step, PortRecord& record, const Device& device, const Port& port,
                   const LinkChange& change);

}  // namespace ibmedic
