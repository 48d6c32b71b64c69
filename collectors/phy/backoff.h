#pragma once

#include <map>
#include <string>

#include "model/cable.h"

namespace ibmedic {

// Keeps a question that was refused or went unanswered from being asked again for long.
struct CableBackoff {
  // These count intervals of the collector. Each further failure doubles the wait, up to the
  // longest.
  static constexpr int after_loss = 1;  // of a question that has been answered before
  static constexpr int after_refusal = 12;
  static constexpr int longest = 288;

  bool was_answered = false;
  int intervals = 0;
  Duration since{};  // by the steady clock
  CableObstacle obstacle = CableObstacle::none;
  std::string reason;

  bool is_backing_off(Duration now, Duration interval) const {
    return intervals > 0 && now >= since && (now - since) / intervals < interval;
  }
  void end() { *this = {.was_answered = true}; }
  void begin(Duration now, CableObstacle cause, std::string words) {
    const bool may_be_loss = was_answered && cause == CableObstacle::no_answer;
    intervals = std::clamp(2 * std::min(intervals, longest),
                           may_be_loss ? after_loss : after_refusal, longest);
    since = now;
    obstacle = cause;
    reason = std::move(words);
  }
};
using CableBackoffs = std::map<std::string, CableBackoff>;  // by the question's name

}  // namespace ibmedic
