#include "cluster/report_schedule.h"

#include <fmt/core.h>

namespace ibmedic {
namespace {

// A node that has marks reads them this often at least, in case someone has changed them.
constexpr Duration resync_period = 30min;
constexpr Duration longest_retry = 5min;
// These two count collections. They spread out what all nodes would otherwise do at once.
constexpr int first_report_spread = 10;
constexpr int rest_after_refusal = 20;

// A text that changes whenever the wanted state may have.
std::string fingerprint_of(const ClusterSettings& settings, const NodeState& state) {
  const NodeRecord marked{.marks = {.fault = ""}};
  std::string fingerprint = wanted_marks(settings, state, marked).marks.fault.value_or("well");
  if (const auto& claim = state.journal.or_empty().claim)
    fingerprint += fmt::format(" {} {}", name_of(claim->stage), claim->since.time.steady.count());
  if (settings.scheduler == Scheduler::kubernetes)
    fingerprint +=
        condition_of(settings, state.incidents, state.now).value_or(NodeCondition()).summary;
  return fingerprint;
}

}  // namespace

bool ReportSchedule::is_resting(const MarksNote& note, const Moment& now) {
  if (!note.was_refused) return false;
  if (std::exchange(refused_at_, note.at) != note.at)
    rest_ = jitter_(interval_ * rest_after_refusal);
  return elapsed(note.at, now) < rest_;
}

bool ReportSchedule::is_due(const ClusterSettings& settings, const NodeState& state,
                            const MarksNote& note, bool has_failed) {
  const Duration now = state.now.time.steady;
  const bool has_note = note.is_about(settings.node_name, state.now);
  const Marks wanted = wanted_marks(settings, state, {}).marks;
  if (has_note && wanted.fault && is_resting(note, state.now)) return false;

  const bool shows_condition = settings.scheduler == Scheduler::kubernetes;
  const bool wants_no_mark = !wanted.fault && wanted.repair == RepairMark::none;
  std::string fingerprint = fingerprint_of(settings, state);
  const bool is_first = !fingerprint_;
  if (std::exchange(fingerprint_, std::move(fingerprint)) != fingerprint_) {
    pause_ = interval_;
    const bool may_wait =
        is_first && !shows_condition && wants_no_mark && !state.journal.or_empty().claim;
    const Duration spread = interval_ * first_report_spread;
    due_at_ = may_wait ? now + jitter_(spread) - spread / 2 : now;
    has_failed |= shows_condition;
  }
  if ((has_note && note.is_unmarked && wants_no_mark && !has_failed) || now < due_at_) return false;
  due_at_ = now + jitter_(pause_);
  pause_ = std::min(pause_ * 2, has_failed ? longest_retry : resync_period);
  return true;
}

}  // namespace ibmedic
