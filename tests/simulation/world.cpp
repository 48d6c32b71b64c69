#include "simulation/world.h"

#include <fmt/core.h>

#include "simulation/as_process.h"

namespace ibmedic::simulation {
namespace {

constexpr int node_count = 3;
constexpr int deepest_nesting = 3;

void toggle(Since& since, Duration now) { since = since ? Since() : now; }

}  // namespace

World::World(unsigned seed, Tally& tally, bool traces)
    : dice(seed), tally_(tally), traces_(traces), nodes_(node_count), shown_(node_count) {
  cluster_ = {.scheduler = dice.one_in(4) ? Scheduler::kubernetes : Scheduler::slurm,
              .keep_jobs_off = !dice.one_in(3),
              .max_excluded = 1 + static_cast<int>(dice.below(2)),
              .max_repairs = dice.one_in(4) ? 2 : 1,
              .max_failures = 2 + static_cast<int>(dice.below(2)),
              .repair_budget = dice.one_in(5) ? 2 : 20,
              .drain_timeout = 2h,
              .reboot_timeout = 1h,
              .expectation = "any"};
  ClusterPlan plan{.slots = cluster_.max_repairs, .now = [this] { return wall(); }};
  for (Node& node : nodes_) {
    node.name = plan.nodes.emplace_back(fmt::format("n{}", plan.nodes.size()));
    node.is_drifted = !dice.one_in(4);
    node.is_lustre_mounted = node.has_lustre = dice.one_in(3);
    configure(node, HealingMode::enforce, node.has_lustre ? !dice.one_in(4) : dice.one_in(3));
  }
  const bool is_slurm = cluster_.scheduler == Scheduler::slurm;
  scheduler_ = is_slurm ? make_fake_slurm(plan) : make_fake_kubernetes(plan);
  count(is_slurm ? "histories on Slurm" : "histories on Kubernetes");
  for (Node& node : nodes_) set_scheduled_job(node, dice.one_in(3));
}

void World::count(std::string_view what) {
  const auto found = tally_.find(what);
  ++(found != tally_.end() ? found->second : tally_[std::string(what)]);
}

void World::trace(const Node& node, std::string_view text) const {
  if (!traces_) return;
  fmt::print("{:9.1f} {} {:{}}{}   [{}]\n", to_seconds(now_), node.name, "", 2 * depth_, text,
             scheduler_->takes_jobs(node.name) ? "in service" : scheduler_->reason(node.name));
}

void World::configure(Node& node, HealingMode mode, bool has_steps, bool has_remedies) {
  static const Config defaults;
  auto config = std::make_shared<Config>(defaults);
  config->cluster = cluster_;
  config->cluster.node_name = node.name;
  Remedy reinstall{.name = "reinstall",
                   .checks = {"driver_drift"},
                   .command = {"/reinstall"},
                   .timeout = 10min,
                   .rollback = {{"/rollback"}}};
  if (has_steps) reinstall.before = {{"/unmount"}};
  if (has_steps) reinstall.after = {{"/mount"}};
  config->healing = {.mode = mode,
                     .hold = 1min,
                     .cooldown = 5min,
                     .max_attempts = 2,
                     .boot_grace = 5min,
                     .verify_timeout = 200ms,
                     .remedies = {{.name = "load",
                                   .checks = {"module_missing"},
                                   .command = {"/load"},
                                   .timeout = 10min,
                                   .disruptive = false}},
                     .has_coordinator = true};
  if (has_remedies) config->healing.remedies.push_back(reinstall);
  node.config = config;
  if (node.schedule) node.schedule->start_over();
}

void World::interfere(Node& node) {
  check_marks();
  if (!strikes(25)) return;
  if (dice.one_in(6)) throw Killed();
  const bool is_slow = dice.one_in(2);
  if (is_slow) count("slow reads");
  happen(dice.one_in(2) ? node : any_node());
  if (is_slow) now_ += std::chrono::seconds(2 + dice.below(10));
}

void World::while_step_runs(Node& node) {
  for (auto events = is_calm_ ? 0 : dice.below(3); events > 0 && node.step; --events) {
    Node& other = any_node();
    dice.one_in(2) && depth_ < deepest_nesting ? run_program(other) : happen(other);
  }
  if (strikes(8)) throw Killed();
}

Fate World::fate_of_request() {
  ++requests_;
  if (!is_scheduler_silent_ && !strikes(100)) return Fate::answered;
  was_request_cut_ = true;
  count("failed requests");
  constexpr Fate fates[] = {Fate::lost_request, Fate::lost_answer, Fate::garbled};
  return is_scheduler_silent_ ? Fate::lost_request : fates[dice.below(3)];
}

void World::serve(Node& node) {
  bool is_report_due = false;
  as_process(node, "collect", [&](Process& process) { is_report_due = process.collect(); });
  if (const auto checks = std::exchange(node.asked_pass, std::nullopt))
    as_process(node, "heal --launched", [&](Process& process) { process.heal(checks); });
  if (!is_report_due) return;
  node.has_report_failed = true;
  as_process(node, "report", [&](Process& process) { node.has_report_failed = !process.report(); });
}

// A step whose pass has died goes on by itself.
void World::end_orphans() {
  for (Node& node : nodes_) {
    if (node.step && node.pass_lock == nullptr && now_ >= node.step->ends_at) {
      trace(node, "an orphan ends");
      node.finish_step(*this);
    }
  }
}

void World::happen(Node& node) {
  const auto roll = dice.below(10);
  if (roll < 4 && depth_ < deepest_nesting) return run_program(node);
  if (roll < 7) return change_node(node);
  roll < 8 ? administer(node) : break_something(node);
}

void World::run_program(Node& node) {
  switch (dice.below(10)) {
    case 0: return check_dry_run(node);
    case 1: return check_drain_is_kept(node);
    case 2: return as_process(node, "report by hand", std::mem_fn(&Process::report));
    case 3:
    case 4:
    case 5: return as_process(node, "heal", [](Process& process) { process.heal(); });
    default: return serve(node);
  }
}

void World::set_scheduled_job(Node& node, bool has_job) {
  if (has_job && (node.scheduled_job || !scheduler_->takes_jobs(node.name))) return;
  trace(node, has_job ? "a job starts" : "the job ends");
  node.scheduled_job = has_job ? Since(now_) : Since();
  node.job_uses_rdma = !dice.one_in(3);
  scheduler_->set_has_job(node.name, has_job);
}

void World::change_node(Node& node) {
  switch (dice.below(12)) {
    case 0: trace(node, "drift"); return void(node.is_drifted = true);
    case 1: trace(node, "a module goes"); return void(node.lacks_module = true);
    case 2:
    case 3: trace(node, "the cable is pulled or put back"); return toggle(node.cable_pulled, now_);
    case 4: trace(node, "apt starts or ends"); return toggle(node.package_manager, now_);
    case 5: trace(node, "a user's job starts or ends"); return toggle(node.unscheduled_job, now_);
    case 6: node.package_manager = node.unscheduled_job = {}; return;
    default: return set_scheduled_job(node, !node.scheduled_job);
  }
}

void World::resume_by_hand(Node& node) {
  check_marks();
  trace(node, "an administrator resumes it");
  count("resumes by hand");
  scheduler_->resume_by_hand(node.name);
  node.forgive();
  Shown& last = shown(node);
  last.takes_jobs = scheduler_->takes_jobs(node.name);
  last.foreign_mark.reset();
  last.fault_mark.reset();
  last.resumed = now_;
}

void World::reboot(Node& node) {
  trace(node, "reboot");
  count("reboots");
  set_scheduled_job(node, false);
  node.reboot(now_);
}

void World::administer(Node& node) {
  const HealingSettings& healing = node.config->healing;
  const Remedy* reinstall = healing.find_remedy("reinstall");
  const bool has_steps = reinstall == nullptr || !reinstall->before.empty();
  switch (dice.below(10)) {
    case 0:
      check_marks();
      trace(node, "an administrator drains it");
      count("drains by hand");
      if (scheduler_->drain_by_hand(node.name)) shown(node).foreign_mark = now_;
      return;
    case 1:
    case 2: resume_by_hand(node); return set_scheduled_job(node, true);
    case 3: trace(node, "pause or resume"); return toggle(node.paused, now_);
    case 4:
      trace(node, "the fleet's pause begins or ends");
      toggle(fleet_paused_, now_);
      return scheduler_->set_paused(fleet_paused_.has_value());
    case 5:
      if (depth_ < deepest_nesting) as_process(node, "reset", std::mem_fn(&Process::reset));
      return;
    case 6: return reboot(node);
    default: {
      const HealingMode mode = every(HealingMode())[std::min<std::uint64_t>(dice.below(4), 2)];
      const bool has_remedies = !has_steps || !dice.one_in(4);
      trace(node, fmt::format("the config changes: {}, remedy {}", name_of(mode), has_remedies));
      count("config changes");
      return configure(node, mode, has_steps, has_remedies);
    }
  }
}

void World::break_something(Node& node) {
  const auto flip = [&](const char* what, bool& flag) {
    trace(node, fmt::format("{}: {}", what, flag = !flag));
    if (flag) count(what);
  };
  switch (dice.below(14)) {
    case 0: return flip("full disks", node.is_disk_full);
    case 1: return flip("hidden /proc", node.is_proc_hidden);
    case 2: return flip("unreadable versions", node.is_version_unreadable);
    case 3: return flip("unreadable ports", node.are_ports_unreadable);
    case 4: return flip("silent schedulers", is_scheduler_silent_);
    case 5: trace(node, "serve restarts"); return node.trigger.reset();
    case 6:
      trace(node, "the clock steps");
      count("clock steps");
      node.clock_error = std::chrono::minutes(dice.below(600)) - 300min;
      return;
    case 7:
      trace(node, "the journal is damaged");
      count("damaged journals");
      node.journal = invalid("journal.json is damaged");
      return;
    case 8:
    case 9:
      trace(node, "the state directory is removed");
      count("lost journals");
      node.journal = Journal();
      node.has_lost_baseline = true;
      // Someone has resumed it in mid-repair, so no record of that repair is left anywhere.
      if (scheduler_->takes_jobs(node.name)) node.forgive();
      node.incidents = {};
      node.note = {};
      node.paused.reset();
      node.is_pass_lock_removed = true;
      return;
    default:
      node.is_disk_full = node.is_proc_hidden = is_scheduler_silent_ = false;
      node.is_version_unreadable = node.are_ports_unreadable = false;
  }
}

void World::stop_faults() {
  is_calm_ = true;
  is_scheduler_silent_ = false;
  scheduler_->set_paused(false);
  for (Node& node : nodes_) {
    trace(node, "the faults stop");
    node.is_disk_full = node.is_proc_hidden = false;
    node.is_version_unreadable = node.are_ports_unreadable = false;
    node.paused = node.package_manager = node.unscheduled_job = {};
    set_scheduled_job(node, false);
    if (scheduler_->has_foreign_mark(node.name)) resume_by_hand(node);
  }
}

// Only `serve` runs, with something like kured for the reboots. It gives up after two days.
bool World::serve_until(const std::function<bool()>& is_reached) {
  for (const Duration end = now_ + 48h; now_ < end;) {
    for (Node& node : nodes_) {
      if (node.asks_for_reboot) reboot(node);
      serve(node);
    }
    if (is_reached()) return true;
    now_ += 20min;
    end_orphans();
  }
  return false;
}

void World::run() {
  for (auto events = dice.one_in(20) ? 80 : 8 + dice.below(16); events > 0; --events) {
    now_ += dice.one_in(25) ? 3h : std::chrono::seconds(dice.below(240));
    end_orphans();
    Node& node = any_node();
    if (node.asks_for_reboot && dice.one_in(2)) reboot(node);
    dice.one_in(3) ? run_program(node) : happen(node);
  }
  stop_faults();
  check_recovery();
}

}  // namespace ibmedic::simulation
