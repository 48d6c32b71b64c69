#pragma once

#include "healing/pass_state.h"

namespace ibmedic {

// Starts the programs of one attempt. Each is in the journal before it starts, and each that needs
// gates starts within a second of a last look at them.
class StepRunner {
 public:
  // `draft` is the attempt's entry, which is added to the journal when its first step starts.
  // Without one, the runner goes on with the journal's last entry, which an earlier pass began.
  StepRunner(PassState& pass, const Plan& plan, std::optional<JournalEntry> draft)
      : pass_(pass), plan_(plan), is_resumed_(!draft), draft_(std::move(draft)) {}

  struct Run {
    // The gates that kept it from starting.
    Blocks blocks;
    Completion completion;
    // It has timed out or was killed, and some of it could not be ended.
    bool is_left_running = false;
  };
  Run run(Step step, const Strings& arguments, Duration timeout);

  bool is_resumed() const { return is_resumed_; }
  // Whether the attempt is in the journal.
  bool has_begun() const { return !draft_; }
  JournalEntry& entry() { return draft_ ? *draft_ : pass_.journal.entries.back(); }

 private:
  bool needs_last_look(Step step) const;
  GateReadings read_last_gates(Step step);
  Blocks take_last_look(Step step);
  Blocks let_start(Step step, const Command& command, const ProcessMark& process);

  PassState& pass_;
  const Plan& plan_;
  const bool is_resumed_;
  std::optional<JournalEntry> draft_;
  Duration looked_at_{};
};

}  // namespace ibmedic
