// One made-up node of the simulation: its true state, and what its processes see of it.
#pragma once

#include <optional>
#include <random>
#include <string>

#include "agent/healing_trigger.h"
#include "cluster/report_schedule.h"
#include "healing/pass.h"
#include "simulation/fake_scheduler.h"

namespace ibmedic::simulation {

class World;
class Process;

// Thrown through the product's code, which ends it as SIGKILL would: nothing more is written.
struct Killed {};

// A program of a remedy that is running. It outlives the pass that started it.
struct RunningStep {
  std::string program;
  int process_id = 0;
  bool disrupts = false;
  Duration ends_at{};
  Duration times_out_at{};
};

// Something that holds from a moment on. One that is under a second old may not have been seen.
using Since = std::optional<Duration>;

struct Node {
  std::string name;
  std::shared_ptr<const Config> config;

  int boots = 0;
  Duration booted_at = -1h;
  Duration clock_error{};

  bool is_drifted = false;
  bool reboot_mends_drift = false;
  bool lacks_module = false;
  Since cable_pulled;             // the first port
  bool is_port_disabled = false;  // the second, which only hooks harm
  bool has_lustre = false;
  bool is_lustre_mounted = false;
  Since scheduled_job;
  bool job_uses_rdma = true;
  Since unscheduled_job;
  Since package_manager;
  bool is_proc_hidden = false;
  bool is_version_unreadable = false;
  bool are_ports_unreadable = false;
  bool asks_for_reboot = false;
  Counts acknowledgements;

  // The state directory.
  Result<Journal> journal = Journal();
  Incidents incidents;
  MarksNote note;
  Since paused;
  bool is_disk_full = false;

  const Process* pass_lock = nullptr;
  bool is_pass_lock_removed = false;
  const Process* marks_lock = nullptr;
  std::optional<RunningStep> step;

  // What `serve` keeps in memory.
  std::optional<HealingTrigger> trigger;
  std::optional<ReportSchedule> schedule;
  std::optional<Strings> asked_pass;
  bool has_report_failed = false;

  // The harm that steps have done, and that neither a step nor a person has answered for since.
  bool owes_port = false;
  bool owes_mount = false;
  bool owes_driver = false;
  bool has_lost_baseline = false;
  void forgive() { owes_port = owes_mount = owes_driver = false; }

  // Ends the running step with a random result, which is its exit code.
  int finish_step(World& world);
  void abort_step();
  void reboot(Duration now);
};

}  // namespace ibmedic::simulation
