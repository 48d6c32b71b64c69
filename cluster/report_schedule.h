#pragma once

#include "cluster/marks_note.h"
#include "cluster/wanted_state.h"

namespace ibmedic {

// Decides when `serve` has the scheduler told. A healthy node without marks sends nothing.
class ReportSchedule {
 public:
  // Every wait is a multiple of `interval`, the time between two collections.
  explicit ReportSchedule(Duration interval, Jitter jitter = jittered)
      : interval_(interval), jitter_(std::move(jitter)) {}

  // Call it after each collection. `has_failed` says that the last report is known to have failed.
  bool is_due(const ClusterSettings& settings, const NodeState& state, const MarksNote& note,
              bool has_failed);
  // The config has changed.
  void start_over() { fingerprint_.reset(); }

 private:
  bool is_resting(const MarksNote& note, const Moment& now);

  Duration interval_;
  Jitter jitter_;
  std::optional<std::string> fingerprint_;
  Duration due_at_{};
  Duration pause_{};
  std::optional<Moment> refused_at_;
  Duration rest_{};
};

}  // namespace ibmedic
