#include "cluster/reconciler.h"

#include "cluster/fleet_limits.h"
#include "healing/pass.h"

namespace ibmedic {
namespace {

bool add_gate(Coordinator::Answer& answer, GateReading reading) {
  return answer.gates.emplace_back(std::move(reading)).answer.is_open();
}

template <class T>
bool is_answered(Coordinator::Answer& answer, const Result<T>& reply) {
  return reply || add_gate(answer, fleet_gate::unreachable(reply.error()));
}

bool is_unmarked(const Marks& marks) { return !marks.fault && marks.repair == RepairMark::none; }

}  // namespace

WantedMarks Reconciler::wanted(const NodeRecord& seen, const Request& request) const {
  const Result<Journal> journal = parts_.healing.load();
  // Looking for a repair's processes is costly, and matters only to a node that has one.
  const bool has_repair = journal.or_empty().claim || seen.marks.repair != RepairMark::none;
  const bool is_at_work =
      has_repair && is_repair_at_work(parts_.healing, journal.or_empty(), parts_.system);
  const Incidents incidents = parts_.incidents();
  WantedMarks marks = wanted_marks(parts_.settings,
                                   {incidents, journal, parts_.now(), parts_.repairs_are_on,
                                    is_at_work, request.takes_slot, request.attempt_length},
                                   seen);
  // In Slurm a node that leaves a repair must get the mark for its fault at once, or a job could
  // start in between.
  const bool leaves_repair =
      seen.marks.repair != RepairMark::none && marks.marks.repair == RepairMark::none;
  if (!request.may_add_fault && !seen.marks.fault && !leaves_repair) marks.marks.fault.reset();
  return marks;
}

Outcome Reconciler::write(const NodeRecord& seen, const WantedMarks& marks) {
  if (!needs_write(seen, marks, parts_.settings.scheduler)) return done;
  // The note is removed first, so that after a crash it cannot say that a marked node has no mark.
  parts_.marks.forget();
  return parts_.client.write(seen, marks);
}

Outcome Reconciler::reconcile(const Request& request) {
  const auto lock = parts_.marks.lock();
  if (!lock) return lock.error();
  const std::string& node = parts_.settings.node_name;
  const MarksNote note = parts_.marks.load();
  const bool is_known_unmarked = note.is_unmarked && note.is_about(node, parts_.now());
  if (is_known_unmarked && is_unmarked(wanted({}, request).marks)) return done;

  const auto seen = parts_.client.read_node();
  if (!seen) return failure(seen.error().message);
  const WantedMarks marks = wanted(*seen, request);
  Outcome written = write(*seen, marks);
  const bool was_refused = !written && written.error().cause == Cause::denied;
  if (!written && !was_refused) return written;
  // A pass that has not tried for the mark of a fault must not end the rest after a refusal.
  const bool still_rests = !request.may_add_fault && note.was_refused;
  if (!still_rests)
    parts_.marks.save({node, parts_.now(), written && is_unmarked(marks.marks), was_refused});
  return written;
}

Outcome Reconciler::report() {
  Outcome marked = reconcile({.may_add_fault = true});
  if (!marked && parts_.client.asked_rest() > 0ms) return marked;
  const auto condition = condition_of(parts_.settings, parts_.incidents(), parts_.now());
  const Outcome shown = condition ? parts_.client.show(*condition) : done;
  return shown ? marked : failure(shown.error().message);
}

Outcome Reconciler::settle() {
  Outcome marked = reconcile({});
  return !marked && marked.error().cause == Cause::denied ? done : marked;
}

bool Reconciler::read_pause(Answer& answer) {
  const auto paused = parts_.client.read_pause();
  return is_answered(answer, paused) && add_gate(answer, fleet_gate::answers()) &&
         add_gate(answer, fleet_gate::paused(*paused));
}

bool Reconciler::read_limits(Work work, Answer& answer) {
  const auto counts = parts_.client.read_fleet();
  if (!is_answered(answer, counts)) return false;
  bool is_open = !counts->paused || add_gate(answer, fleet_gate::paused(true));
  for (GateReading& reading : fleet_gate::limits(parts_.settings, *counts, work))
    is_open &= add_gate(answer, std::move(reading));
  if (!is_open) answer.rest = counts->rest;
  return is_open;
}

bool Reconciler::read_jobs(Answer& answer) {
  const auto jobs = parts_.client.read_jobs();
  answer.has_jobs = !jobs || !jobs->empty();
  return is_answered(answer, jobs) && add_gate(answer, fleet_gate::jobs(*jobs));
}

bool Reconciler::write_slot(const NodeRecord& seen, const WantedMarks& marks, bool is_for_step,
                            Answer& answer) {
  // A step must not start under a mark which says that nothing has touched the node.
  if (!needs_slot(marks.marks.repair) || (is_for_step && !marks.slot_length)) {
    return add_gate(
        answer, {Gate::journal,
                 GateAnswer::cannot_tell(failure("the node's claim cannot be read back from it"))});
  }
  const Outcome written = write(seen, marks);
  if (written || written.error().cause != Cause::denied) return is_answered(answer, written);
  return add_gate(answer, {Gate::fleet_slot, GateAnswer::closed(written.error().message)});
}

Coordinator::Answer Reconciler::look(Work work) {
  Answer answer;
  if (!read_pause(answer) || work == Work::gentle) return answer;
  const auto seen = parts_.client.read_node();
  if (!is_answered(answer, seen)) return answer;
  answer.is_unverified =
      seen->marks.repair != RepairMark::none && seen->marks.repair != RepairMark::draining;
  if (add_gate(answer, fleet_gate::other_owner(*seen)) && read_limits(work, answer))
    read_jobs(answer);
  return answer;
}

// Slurm has no lock to limit repairs with. So a node writes its mark and then counts again. The
// scheduler puts the writes in order, so of two nodes that race, the later sees the earlier.
Coordinator::Answer Reconciler::drain(Work work) {
  Answer answer;
  const auto lock = parts_.marks.lock();
  const auto seen = lock ? parts_.client.read_node() : lock.error();
  if (!is_answered(answer, seen) || !add_gate(answer, fleet_gate::other_owner(*seen)))
    return answer;
  const WantedMarks marks = wanted(*seen, {.takes_slot = true});
  if (write_slot(*seen, marks, false, answer) && (!marks.slot_length || read_limits(work, answer)))
    read_jobs(answer);
  return answer;
}

Coordinator::Answer Reconciler::begin(Work work, Duration length, bool counts_as_repair) {
  Answer answer;
  if (!read_pause(answer) || work == Work::gentle) return answer;
  const auto lock = parts_.marks.lock();
  const auto seen = lock ? parts_.client.read_node() : lock.error();
  const bool may_begin =
      is_answered(answer, seen) && add_gate(answer, fleet_gate::other_owner(*seen)) &&
      add_gate(answer, fleet_gate::still_drained(*seen)) &&
      write_slot(*seen, wanted(*seen, {.attempt_length = length}), true, answer) &&
      read_limits(work, answer);
  if (!may_begin || !counts_as_repair) return answer;
  const auto is_counted = parts_.client.count_repair();
  if (is_answered(answer, is_counted) && !*is_counted)
    add_gate(answer, fleet_gate::budget_spent(parts_.settings, parts_.settings.repair_budget));
  return answer;
}

// The jobs are read first. If the node is still drained after that, none can have started since.
GateReadings Reconciler::confirm() {
  Answer answer;
  const auto lock = parts_.marks.lock();
  if (!is_answered(answer, lock) || !read_jobs(answer)) return answer.gates;
  const auto seen = parts_.client.read_node();
  if (is_answered(answer, seen) && add_gate(answer, fleet_gate::other_owner(*seen)))
    add_gate(answer, fleet_gate::still_drained(*seen));
  return answer.gates;
}

}  // namespace ibmedic
