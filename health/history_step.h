#pragma once

#include "health/history.h"

namespace ibmedic {

// What all parts of one History::advance() share. The history's own times are still those of the
// look before.
struct HistoryStep {
  const History& history;
  const Snapshot& snapshot;
  Duration now{};
  bool has_news = false;  // something was learned that should be saved
  InterfacesByPort interfaces{snapshot};

  template <class T>
  void set(T& field, const T& value) {
    if (field == value) return;
    field = value;
    has_news = true;
  }

  // When two looks overlap, the one that began later may have read a counter earlier. A lower value
  // is then no reset, and is left for the next look to judge.
  CounterTrack::Rise follow_counter(CounterTrack& track, std::uint64_t value,
                                    bool wraps = false) const {
    if (value < track.last && now < history.seen_at + history.reading_time) return {};
    return track.follow(value, now, wraps);
  }
};

}  // namespace ibmedic
