#include "simulation/process.h"

#include "agent/healing_state.h"
#include "simulation/late_client.h"
#include "simulation/world.h"

namespace ibmedic::simulation {
namespace {

class HeldLock : public FileLock {
 public:
  HeldLock(const Process*& holder, const Process* own) : holder_(holder), own_(own) {
    holder_ = own;
  }
  ~HeldLock() override {
    if (holder_ == own_) holder_ = nullptr;
  }
  HeldLock(const HeldLock&) = delete;
  HeldLock& operator=(const HeldLock&) = delete;

 private:
  const Process*& holder_;
  const Process* own_;
};

void judge(Assessment& assessment, const char* check, bool can_tell, const Strings& subjects,
           Severity severity) {
  CheckResult result{check};
  if (!can_tell) result = {check, Status::unknown, "a read failed", severity == Severity::critical};
  for (const std::string& subject : can_tell ? subjects : Strings()) {
    assessment.findings.push_back({check, severity, subject});
    result.status = status_of(severity);
  }
  assessment.status = worse_of(assessment.status, result.status);
  assessment.checks.push_back(std::move(result));
}

Strings only_if(bool holds, const char* subject) { return holds ? Strings{subject} : Strings(); }

}  // namespace

Process::Process(World& world, Node& node)
    : world_(world), node_(node), boot_(node.boots), config_(node.config) {}

void Process::yield() {
  world_.interfere(node_);
  if (node_.boots != boot_) throw Killed();
}

Moment Process::moment() { return {now(), "boot " + std::to_string(boot_)}; }

Observation Process::observe() {
  Observation seen;
  Snapshot& snapshot = seen.snapshot;
  const Moment taken_at = moment();
  snapshot.taken_at = taken_at.time;
  snapshot.system.boot_id = taken_at.boot_id;
  snapshot.system.uptime = taken_at.time.steady;
  snapshot.pci = std::vector<PciFunction>();
  snapshot.driver = Driver{.modules = Strings()};

  const bool sees_ports = !node_.are_ports_unreadable && !world_.strikes(40);
  const auto port = [](unsigned number, bool is_down) {
    return Port{.number = number, .state = is_down ? PortState::down : PortState::active};
  };
  snapshot.devices = failure("a read failed");
  if (sees_ports) {
    snapshot.devices =
        std::vector{Device{.name = "mlx5_0",
                           .pci_address = std::string("0000:01:00.0"),
                           .ports = std::vector{port(1, node_.cable_pulled.has_value()),
                                                port(2, node_.is_port_disabled)}}};
  }
  Strings down = only_if(node_.cable_pulled.has_value(), "mlx5_0:1");
  if (node_.is_port_disabled) down.emplace_back("mlx5_0:2");
  judge(seen.assessment, "port_down", sees_ports, down, Severity::critical);
  judge(seen.assessment, "driver_drift", !node_.is_version_unreadable && !world_.strikes(40),
        only_if(node_.is_drifted, "driver"), Severity::warning);
  judge(seen.assessment, "module_missing", true, only_if(node_.lacks_module, "ib_umad"),
        Severity::warning);

  const JournalEntry* attempt = node_.journal.or_empty().unfinished();
  const bool is_being_repaired =
      attempt != nullptr && attempt->disruptive && (is_pass_running() || node_.step);
  yield();
  const ClusterSettings& cluster = config_->cluster;
  Incidents incidents =
      advance_incidents(unstored_.value_or(node_.incidents),
                        {seen.assessment, node_.acknowledgements, taken_at, {}, is_being_repaired},
                        {cluster.hold, cluster.relapses});
  unstored_.reset();
  const bool may_store = config_->healing.mode == node_.config->healing.mode;
  if (node_.is_disk_full || !may_store) {
    unstored_ = std::move(incidents);
  } else {
    node_.incidents = std::move(incidents);
  }
  return seen;
}

Reconciler& Process::reconciler() {
  if (reconciler_) return *reconciler_;
  const auto before_request = [this] {
    yield();
    return world_.fate_of_request();
  };
  client_ = std::make_unique<LateClient>(
      world_.scheduler().connect(config_->cluster, {before_request, [this] { return now().wall; }}),
      [this] { yield(); });
  return reconciler_.emplace(
      Reconciler::Parts{.settings = config_->cluster,
                        .repairs_are_on = config_->healing.repairs_are_on(),
                        .client = *client_,
                        .marks = *this,
                        .healing = *this,
                        .system = *this,
                        .incidents = [this] { return unstored_.value_or(node_.incidents); },
                        .now = [this] { return moment(); }});
}

void Process::heal(std::optional<Strings> only_checks) {
  const auto say = [this](const std::string& line) { world_.trace(node_, line); };
  run_pass({.settings = config_->healing,
            .store = *this,
            .host = *this,
            .system = *this,
            .coordinator = &reconciler(),
            .rootfs = "/",
            .config_file = "/etc/ibmedic/config.yaml",
            .only_checks = std::move(only_checks),
            .observe = [this] { return observe(); },
            .read_every_extension = [] { return Reading<std::vector<Extension>>(); },
            .say = say,
            .say_routine = say});
}

void Process::heal_dry() {
  auto config = std::make_shared<Config>(*config_);
  config->healing.mode = HealingMode::dry_run;
  config_ = config;
  heal();
}

bool Process::report() {
  observe();
  return static_cast<bool>(reconciler().report());
}

void Process::reset() {
  if (!reset_healing(*this, *this, now())) return;
  report();
}

bool Process::collect() {
  if (!node_.trigger) {
    const auto jitter = [&world = world_](Duration length) {
      return length / 2 + length * static_cast<int>(world.dice.below(100)) / 100;
    };
    const auto ask = [&node = node_](const Strings& checks) {
      node.asked_pass = checks;
      return Outcome(done);
    };
    node_.trigger.emplace(ask, jitter);
    node_.schedule.emplace(30s, jitter);
    node_.has_report_failed = false;
  }
  Observation seen = observe();
  if (!node_.trigger) throw Killed();
  Report report{config_, std::move(seen.snapshot), std::move(seen.assessment)};
  report.incidents = unstored_.value_or(node_.incidents);
  // The report only borrows the journal, which nothing changes before this function returns.
  report.healing.journal = {config_, &node_.journal};
  const World::Calm calm(world_);
  add_healing_state(report, *this, [] { return NodeFacts(); });
  node_.trigger->consider(report);
  return node_.schedule->is_due(
      config_->cluster,
      {*report.incidents, node_.journal, moment(), config_->healing.repairs_are_on()}, node_.note,
      node_.has_report_failed && config_->cluster.scheduler == Scheduler::kubernetes);
}

Instant Process::now() {
  return {world_.wall() + node_.clock_error, world_.now() - node_.booted_at};
}

// What a read returns is the state from before the world interferes, so a slow one is stale.
Result<std::string> Process::extract(const std::string& path, const Extractor& extractor) {
  std::string text;
  if (path.starts_with("/proc/") && node_.is_proc_hidden) return {};
  if (path == "/proc/1/mounts") {
    text = node_.is_lustre_mounted ? "/dev/sda / ext4 rw 0 0\n10.0.0.1@o2ib:/a /a lustre rw 0 0\n"
                                   : "/dev/sda / ext4 rw 0 0\n";
    if (world_.strikes(100)) return failure(path + ": Input/output error");
  } else if (path == "/proc/1/net/route") {
    text = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n";
  } else if (path.ends_with("/comm")) {
    text = path == "/proc/900/comm" ? "apt-get" : "program";
  } else {
    return {};
  }
  MemoryFile file(text);
  return extractor(file);
}

Result<Strings> Process::list(const std::string& path) {
  if (path == "/sys/class") return Strings{"net"};
  if (path == "/sys/class/net") return Strings{"lo"};
  if (path.starts_with("/proc/") && path.ends_with("/fd")) return Strings{"3"};
  if (path != "/proc") return {};
  if (node_.is_proc_hidden) return Strings();
  if (world_.strikes(100)) return failure("/proc: Input/output error");
  Strings processes{"1"};
  if (node_.package_manager) processes.emplace_back("900");
  if (node_.unscheduled_job || (node_.scheduled_job && node_.job_uses_rdma))
    processes.emplace_back("4711");
  yield();
  return processes;
}

Result<std::string> Process::read_link(const std::string& path) {
  if (!path.starts_with("/proc/")) return {};
  return std::string(path == "/proc/4711/fd/3" ? "/dev/infiniband/uverbs0" : "/dev/null");
}

Result<FileStatus> Process::status(const std::string& path) {
  if (path == "/sys/class" || path == "/sys/class/net" || path == "/sys/module" ||
      (path == "/proc/1" && !node_.is_proc_hidden))
    return FileStatus{.is_directory = true};
  return {};
}

Completion Process::run(const Command& command) {
  const int id = world_.new_process_id();
  if (const Outcome allowed = command.before_start({id, 1}); !allowed) return {allowed.error()};
  const std::string& program = command.arguments[0];
  world_.check_start(node_, program, config_->healing.mode, has_run_hook_);
  has_run_hook_ |= program == "/reinstall";

  const bool hangs = world_.is_outermost() && world_.strikes(15);
  const Duration start = world_.now();
  const Duration length = std::chrono::seconds(1 + world_.dice.below(20));
  node_.step = {program, id, program == "/reinstall" || program == "/rollback",
                hangs ? start + 24h : start + length, start + command.timeout};
  world_.while_step_runs(node_);
  if (node_.boots != boot_) throw Killed();
  world_.pass_time_until(hangs ? start + command.timeout : start + length);
  if (!hangs) return {node_.finish_step(world_)};
  node_.abort_step();
  return {Error{Cause::timed_out, "timed out"}};
}

bool Process::is_alive(const ProcessMark& command) {
  return node_.step && node_.step->process_id == command.id;
}

bool Process::end(const ProcessMark& command) {
  if (is_alive(command)) node_.abort_step();
  return true;
}

void Process::sleep(Duration length) {
  world_.pass_time_until(world_.now() + length);
  yield();
}

Outcome Process::signal_reboot(const std::string& /*sentinel*/, bool wanted) {
  node_.asks_for_reboot = wanted;
  return done;
}

const std::string& Process::directory() const {
  static const std::string path = "/var/lib/ibmedic";
  return path;
}

Result<std::unique_ptr<FileLock>> Process::take(const Process*& holder) const {
  if (holder != nullptr) return Error{Cause::timed_out, "it is locked"};
  return std::unique_ptr<FileLock>(std::make_unique<HeldLock>(holder, this));
}

// A lock whose file has been removed keeps nobody from taking the new one.
Result<std::unique_ptr<FileLock>> Process::lock(Duration /*patience*/) const {
  if (node_.pass_lock != nullptr && node_.is_pass_lock_removed) return std::unique_ptr<FileLock>();
  node_.is_pass_lock_removed = false;
  return take(node_.pass_lock);
}

bool Process::is_pass_running() const {
  return node_.pass_lock != nullptr && !node_.is_pass_lock_removed;
}

Result<bool> Process::is_in_use() const {
  return node_.step || (node_.pass_lock != nullptr && node_.pass_lock != this);
}

Result<Journal> Process::load() const {
  if (world_.strikes(200)) return failure("journal.json: Input/output error");
  return node_.journal;
}

Outcome Process::save(const Journal& journal) const {
  auto& self = const_cast<Process&>(*this);
  self.yield();
  if (node_.is_disk_full) return failure("No space left on device");
  node_.journal = journal;
  if (!journal.entries.empty() && journal.entries.back().ending == Ending::reset) node_.forgive();
  // The text form would be most of the simulation's work, so only some saves go through it.
  if (world_.dice.one_in(100))
    world_.require(parse_journal(to_text(journal)).is(journal), "a journal reads back whole");
  self.yield();
  return done;
}

Outcome Process::check_room() const {
  return node_.is_disk_full ? Outcome(failure("the disk is full")) : done;
}

Result<std::string> Process::set_aside(WallTime /*now*/) const {
  node_.journal = Journal();
  return std::string("journal.json.set-aside");
}

Result<bool> Process::is_paused() const {
  const bool is_paused = node_.paused.has_value();
  const_cast<Process&>(*this).yield();
  return is_paused;
}

Result<std::unique_ptr<FileLock>> Process::lock() { return take(node_.marks_lock); }

MarksNote Process::load() { return node_.note; }

void Process::save(const MarksNote& note) {
  yield();
  node_.note = node_.is_disk_full ? MarksNote() : note;
}

void Process::forget() { node_.note = {}; }

}  // namespace ibmedic::simulation
