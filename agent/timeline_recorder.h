#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/report.h"
#include "agent/timeline/timeline_file.h"

namespace ibmedic {

// Adds to the stored timeline what each new report shows to have happened, and logs it. `serve` and
// one-shot commands share the timeline. Where it cannot be written, it lives as long as the
// process.
class TimelineRecorder {
 public:
  // With no directory, nothing is read or stored. It must be made before the history is advanced.
  explicit TimelineRecorder(std::string directory);

  void record(Report& report);
  // Records what this process has just done.
  Outcome record_deed(const Report& report, EventKind kind, const std::string& subject,
                      const std::string& message);

 private:
  using Follow = std::function<Events(Look&)>;

  void reload(const Snapshot& snapshot);
  void start_after_older(StoredTimeline& timeline, const Snapshot& snapshot) const;
  bool is_beside_server(const Report& report) const;
  Events follow(Look& look, const Report& report, bool is_beside_server) const;
  // Stores what `follow` finds.
  void update(const Report& report, bool is_beside_server, const Follow& follow);
  void move_to_older(StoredTimeline& timeline, const Snapshot& snapshot) const;
  Events tell();
  void add_notes(Report& report) const;

  std::string directory_;
  TimelineFile file_;
  // Reports share this, so it is replaced and never changed. Its look is the one that was stored.
  std::shared_ptr<const StoredTimeline> timeline_ = std::make_shared<StoredTimeline>();
  // While a write is late, these hold back what a kill would lose.
  std::shared_ptr<const StoredTimeline> told_ = timeline_;
  Events untold_;
  Look look_;
  bool is_look_of_other_process_ = false;
  // It knows when the node was last looked at before this process started.
  std::optional<History> earlier_history_;

  Outcome stored_ = done;
  bool has_unstored_events_ = false;
  std::optional<Duration> tried_at_;
};

}  // namespace ibmedic
