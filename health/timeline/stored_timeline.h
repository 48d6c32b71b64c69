#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "health/timeline/look.h"
#include "model/event.h"

namespace ibmedic {

// Says that events from before this time may be missing, and why.
struct TimelineLoss {
  WallTime time{};
  std::string text;
};
void describe(Fields& fields, TimelineLoss& loss);

// How often one kind of event has come on one subject lately.
struct EventPace {
  int boot = 0;
  // Each event pushes this further ahead of the steady clock. Far enough ahead, it is a storm.
  Duration calm_at{};
  // The event into which the storm is being folded, and when that was begun.
  std::uint64_t fold = 0;
  Duration fold_began{};
};

// The content of a file of the timeline. The recent events are stored with the look that they lead
// up to, so that one atomic write has both. The older ones have a file of their own, which is
// seldom written.
struct StoredTimeline {
  static constexpr int format_version = 1;
  static constexpr std::size_t older_bytes = std::size_t{3} << 20;

  Machine machine;
  std::optional<Look> look;
  std::uint64_t last_id = 0;
  std::map<std::string, EventPace> paces;  // by subject, kind and check
  std::vector<TimelineLoss> losses;
  Events events;  // oldest first
  // What commands have found beside a running server, for that to log.
  Events unlogged;

  // Gives the event its id and its place, or folds it into a storm.
  void add(Event event);
  void add_loss(TimelineLoss loss);
  // Returns the oldest events if there are too many for a file that every command reads.
  Events overflow() const;
};
void describe(Fields& fields, StoredTimeline& timeline);

// All that is known of the past, from both files or from a capture.
struct Timeline {
  Events events;  // oldest first
  std::vector<TimelineLoss> losses;
  // Why events are not being stored, or why some that are cannot be read.
  Strings notes;

  // The notes, and the losses that concern the time since then.
  Strings notes_since(WallTime since) const;
};
void describe(Fields& fields, Timeline& timeline);

// Returns the events of both in order. Of two with one id, the recent one is kept.
Events merge_events(const Events& older, const Events& recent);

// Drops old events until the rest take about that many bytes in a file. The subjects that have the
// most lose theirs first, and none keeps more than a third.
void trim_events(Events& events, std::size_t bytes);

// Returns what can still be read of a damaged file.
StoredTimeline salvage_timeline(std::string_view text);

}  // namespace ibmedic
