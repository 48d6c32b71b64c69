// What must hold in every history. The rules read the world's true state, and never ask the
// product.
#include "simulation/as_process.h"

namespace ibmedic::simulation {
namespace {

// The journal without what a dry run may write: its entries, and the gates that it found closed.
Journal without_dry_runs(Journal journal) {
  std::erase_if(journal.entries,
                [](const JournalEntry& entry) { return entry.ending == Ending::dry_run; });
  for (auto& [name, record] : journal.remedies) record.blocks.clear();
  std::erase_if(journal.remedies, [](const auto& each) { return each.second == RemedyRecord(); });
  return journal;
}

bool has_before_step(const Node& node) {
  const Remedy* remedy = node.config->healing.find_remedy("reinstall");
  return remedy == nullptr || !remedy->before.empty();
}

}  // namespace

void World::require(bool holds, const char* rule) const {
  if (!holds) throw BrokenRule(rule);
}

void World::check_start(Node& node, const std::string& program, HealingMode mode,
                        bool follows_hook) {
  trace(node, "starts " + program);
  count(program);
  const auto could_be_seen = [&](const Since& since) { return since && now_ - *since > 1s; };
  require(mode == HealingMode::enforce, "only enforce runs a step");
  require(!node.step, "one step runs at a time");
  if (program == "/mount") return;

  // A rollback that follows its hook belongs to an attempt that runs to its end.
  const bool runs_on = program == "/rollback" && follows_hook;
  if (program == "/rollback" && !follows_hook) count("resumed rollbacks");
  require(runs_on || !could_be_seen(node.paused), "no step starts while healing is paused");
  require(!could_be_seen(node.package_manager), "no step starts beside a package manager");
  if (program == "/load") return;
  // Nothing but the journal knew of a mount that is gone, so a later repair cannot miss it.
  if (std::exchange(node.has_lost_baseline, false)) node.owes_mount = false;

  const Shown& last = shown(node);
  require(!could_be_seen(node.scheduled_job) || (runs_on && !node.job_uses_rdma),
          "no disruptive step starts beside a job");
  require(runs_on || !could_be_seen(last.foreign_mark), "no step starts on another owner's drain");
  require(runs_on || !scheduler_->takes_jobs(node.name) || !could_be_seen(last.resumed),
          "no disruptive step starts on a node that takes jobs");
  require(!scheduler_->takes_jobs(node.name) || last.resumed, "a node is drained for its repair");
  if (program == "/unmount") return;

  require(!could_be_seen(node.unscheduled_job), "no hook starts beside a user of the card");
  require(!node.is_lustre_mounted, "no hook starts while Lustre is mounted");
  const auto others = std::count_if(nodes_.begin(), nodes_.end(), [&](const Node& other) {
    return other.step && other.step->disrupts &&
           now_ < std::min(other.step->ends_at, other.step->times_out_at);
  });
  require(others < cluster_.max_repairs, "no more than max_repairs hooks run at once");
  if (others > 0) count("hooks side by side");
  if (program == "/reinstall")
    require(++hooks_ <= cluster_.repair_budget, "the fleet's budget holds");
}

void World::check_marks() {
  int excluded = 0;
  for (Node& node : nodes_) {
    Shown& last = shown(node);
    const bool takes_jobs = scheduler_->takes_jobs(node.name);
    const bool holds_slot = scheduler_->holds_slot(node.name);
    const bool is_out_for_fault = scheduler_->is_out_for_fault(node.name);
    require(!last.foreign_mark || scheduler_->has_foreign_mark(node.name),
            "nobody else's mark is removed");
    if (takes_jobs && !last.takes_jobs) {
      trace(node, "is given back");
      count("nodes given back");
      require(!(node.owes_port && node.is_port_disabled) &&
                  !(node.owes_mount && !node.is_lustre_mounted) &&
                  !(node.owes_driver && node.is_drifted) && !(node.step && node.step->disrupts),
              "no node goes back into service unverified");
      // A mark that its own writer takes back at once has lost a race for cluster.max_excluded.
      require(!last.fault_mark || !last.is_fault_settled || !node.cable_pulled ||
                  *node.cable_pulled > *last.fault_mark - cluster_.hold,
              "a drain for a fault is kept until the fault is seen gone");
    }
    if (holds_slot && !last.holds_slot) {
      count("slots taken");
      require(!node.has_lustre || has_before_step(node),
              "a gate that draining cannot open takes no slot");
    }
    if (is_out_for_fault && !last.fault_mark) count("drains for a fault");
    last.fault_mark = is_out_for_fault ? Since(last.fault_mark.value_or(now_)) : Since();
    last.is_fault_settled =
        is_out_for_fault && (last.is_fault_settled || node.marks_lock == nullptr);
    last.takes_jobs = takes_jobs;
    last.holds_slot = holds_slot;
    excluded += last.is_fault_settled ? 1 : 0;
  }
  require(excluded <= cluster_.max_excluded ||
              (cluster_.scheduler == Scheduler::slurm && was_request_cut_),
          "no more than max_excluded nodes are out for faults");
}

void World::check_dry_run(Node& node) {
  const Calm calm(*this);
  const auto state = [&] {
    return std::tuple(scheduler_->reason(node.name), scheduler_->takes_jobs(node.name),
                      scheduler_->holds_slot(node.name), without_dry_runs(node.journal.or_empty()),
                      node.note.is_unmarked, node.asks_for_reboot, node.step.has_value());
  };
  const auto before = state();
  as_process(node, "a dry run", std::mem_fn(&Process::heal_dry));
  require(state() == before, "a dry run writes nothing outside its journal entry");
  if (node.journal.or_empty().claim) count("dry runs on a marked node");
}

// A pass that is about something else, or cannot read the version, knows nothing against a drain.
void World::check_drain_is_kept(Node& node) {
  const Calm calm(*this);
  const Journal& journal = node.journal.or_empty();
  const bool is_draining =
      journal.claim && journal.claim->stage == ClaimStage::draining &&
      journal.claim->since.boot_id == "boot " + std::to_string(node.boots) &&
      now_ - node.booted_at - journal.claim->since.time.steady < cluster_.drain_timeout - 1min &&
      journal.unfinished() == nullptr && scheduler_->holds_slot(node.name) &&
      !scheduler_->takes_jobs(node.name) && !scheduler_->has_foreign_mark(node.name);
  const bool is_wanted = node.is_drifted && !node.paused && !node.is_disk_full &&
                         node.config->healing.repairs_are_on() &&
                         node.config->healing.find_remedy("reinstall") != nullptr &&
                         node.scheduled_job && !shown(node).resumed;
  const bool was_unreadable = node.is_version_unreadable;
  const bool is_about_other = dice.one_in(2);
  node.is_version_unreadable |= !is_about_other;
  as_process(node, "heal, for another check or without the version", [&](Process& process) {
    process.heal(is_about_other ? std::optional(Strings{"port_down"}) : std::nullopt);
  });
  node.is_version_unreadable = was_unreadable;
  if (!is_draining || !is_wanted) return;
  count("drains kept");
  require(scheduler_->holds_slot(node.name), "a drain is kept until its check is seen ok");
}

bool World::is_at_rest(const Node& node) const {
  if (scheduler_->holds_slot(node.name) || node.step) return false;
  if (scheduler_->takes_jobs(node.name)) return true;
  const std::string reason = scheduler_->reason(node.name);
  const bool has_dead_port = node.cable_pulled || node.is_port_disabled;
  return has_text(reason, "`ibmedic ") || has_text(reason, "reboot the node") ||
         (has_dead_port && scheduler_->is_out_for_fault(node.name));
}

void World::check_recovery() {
  const auto all = [&](const auto& test) {
    return std::all_of(nodes_.begin(), nodes_.end(), test);
  };
  bool was_at_rest = false;
  const auto stays_at_rest = [&] {
    const bool is_resting = all([&](const Node& node) { return is_at_rest(node); });
    return std::exchange(was_at_rest, is_resting) && is_resting;
  };
  require(serve_until(stays_at_rest),
          "once the faults stop, no slot stays taken and a node that is out says what to do");

  // A person now does what the reasons say.
  for (Node& node : nodes_) {
    const bool is_out = !scheduler_->takes_jobs(node.name);
    trace(node, "is mended by hand");
    node.cable_pulled.reset();
    node.is_drifted = node.lacks_module = node.is_port_disabled = false;
    node.is_lustre_mounted = node.has_lustre;
    for (const char* port : {"mlx5_0:1", "mlx5_0:2"}) ++node.acknowledgements[port];
    const Journal& journal = node.journal.or_empty();
    if (is_out) count("nodes left for a person");
    const std::string reason = scheduler_->reason(node.name);
    if (has_text(reason, "ibmedic heal") || journal.unfinished() != nullptr ||
        journal.needs_reboot || has_text(reason, "reboot the node"))
      as_process(node, "reset", std::mem_fn(&Process::reset));
  }
  const auto is_back_and_quiet = [&] {
    const bool was_quiet = requests_ == std::exchange(quiet_since_request_, requests_);
    return was_quiet && all([&](const Node& node) {
             return scheduler_->takes_jobs(node.name) && !scheduler_->holds_slot(node.name) &&
                    node.note.is_unmarked;
           });
  };
  require(serve_until(is_back_and_quiet),
          "a mended node is given back, and then costs the scheduler nothing");
}

}  // namespace ibmedic::simulation
