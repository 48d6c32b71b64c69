#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/config/config.h"
#include "healing/policy/policy.h"
#include "health/timeline/stored_timeline.h"
#include "model/finding.h"
#include "model/snapshot.h"

namespace ibmedic {

struct HealingState {
  // Reports share the journal, since it seldom changes.
  std::shared_ptr<const Result<Journal>> journal = std::make_shared<Result<Journal>>();
  bool paused = false;
  bool running = false;
  bool needs_upkeep = false;
  // Each plan lists all that is known to block it.
  std::vector<Plan> plans;
};

using ReadErrors = std::map<std::pair<std::string_view, Cause>, std::uint64_t>;  // by collector

// One collection and all that follows from it. Every output is made from one of these.
struct Report {
  std::shared_ptr<const Config> config;
  Snapshot snapshot;
  Assessment assessment;
  Outcome history_stored = done;
  std::optional<Incidents> incidents;
  std::map<std::string, WallTime> last_downs;  // by port
  // Its recent part, or null without a state directory. `TimelineReader` gives the whole.
  std::shared_ptr<const StoredTimeline> timeline;
  Outcome timeline_stored = done;
  Events logged_events;  // with this report
  HealingState healing;
  ReadErrors read_errors;  // since the program started

  // Whether the beginning or the end of this finding has just been logged as an event.
  bool has_logged(std::string_view check, std::string_view subject) const {
    return std::any_of(logged_events.begin(), logged_events.end(), [&](const Event& event) {
      return event.check == check && event.subject == subject;
    });
  }
};

// Facts about a running server.
struct ServerFacts {
  bool reload_succeeded = true;
  WallTime config_loaded_at{};
  bool with_process_metrics = true;
  std::optional<bool> cluster_in_step;
  std::optional<bool> is_drained;
  std::uint64_t lost_log_lines = 0;
};

}  // namespace ibmedic
