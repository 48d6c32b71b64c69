#include "agent/monitor.h"

#include "agent/healing_state.h"
#include "agent/node_facts.h"
#include "healing/pass.h"

namespace ibmedic {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

NodeSource source_of(const Options& options, Looker looker) {
  const auto& capture = options.replay;
  if (!capture) {
    return {.host = open_local_host(options.paths),
            .state_directory = options.state_directory,
            .incidents = std::make_shared<IncidentStore>(options, IncidentStore::Access::read_write,
                                                         looker)};
  }
  return {.host = open_recorded_host({capture, &capture->recording}),
          .history = capture->history,
          .repair = {capture->repair_awaits_reboot},
          .incidents = std::make_shared<IncidentStore>(capture->incidents),
          .node = capture->node};
}

Monitor::Monitor(NodeSource source, std::shared_ptr<const Config> config, Watcher watcher)
    : rdma_(std::make_shared<RdmaAccess>(config->collectors.state_directory)),
      collection_(std::move(source.host), rdma_),
      history_(source.state_directory, std::move(source.history)),
      timeline_(source.state_directory),
      incidents_(source.incidents ? std::move(source.incidents)
                                  : std::make_shared<IncidentStore>(Incidents())),
      has_failed_job_(source.has_failed_job),
      node_(std::move(source.node)),
      repair_(source.repair),
      watcher_(std::move(watcher)),
      journal_(std::make_shared<const Result<Journal>>(Journal())),
      config_(std::move(config)) {
  if (!source.state_directory.empty()) healing_store_ = open_healing_store(source.state_directory);
}

bool Monitor::is_recent(Duration max_age) const {
  return latest_ && !wants_fresh_ && Clock::now() - latest_at_ < max_age;
}

void Monitor::collect(std::unique_lock<std::mutex>& lock) {
  const bool fresh = std::exchange(wants_fresh_, false);
  const Deadline deadline = deadline_;
  auto config = config_;
  lock.unlock();
  auto report = std::make_shared<const Report>(make_report(std::move(config), deadline, fresh));
  lock.lock();
  latest_ = std::move(report);
  latest_at_ = Clock::now();
  ++collections_;
  collecting_ = false;
  collected_.notify_all();
}

std::shared_ptr<const Report> Monitor::report(Duration max_age, Duration timeout) {
  return report(max_age, timeout, timeout);
}

std::shared_ptr<const Report> Monitor::report(Duration max_age, Duration timeout,
                                              Duration patience) {
  const Deadline began = Clock::now();
  const bool is_patient = patience >= timeout;
  std::unique_lock lock(mutex_);
  if (is_recent(max_age)) return latest_;
  const std::uint64_t before = collections_;
  const auto collected = [&] { return collections_ != before; };
  if (!std::exchange(collecting_, true)) {
    deadline_ = began + timeout;
    if (is_patient || !collection_for_the_impatient_.start()) collect(lock);
  }
  if (is_patient) collected_.wait(lock, collected);
  // No glance can be had before the reads have begun, or once they are being judged.
  for (Deadline until = began + patience; !collected_.wait_until(lock, until, collected);
       until = Clock::now() + 5ms) {
    const auto latest = latest_;
    auto config = config_;
    lock.unlock();
    if (auto partial = glance(latest, std::move(config))) return partial;
    lock.lock();
  }
  return latest_;
}

std::shared_ptr<const Report> Monitor::glance(const std::shared_ptr<const Report>& before,
                                              std::shared_ptr<const Config> config) {
  auto report = before ? std::make_shared<Report>(*before) : std::make_shared<Report>();
  History history;
  RepairStatus repair;
  const bool has_glanced = collection_.glance([&](Snapshot snapshot) {
    report->snapshot = std::move(snapshot);
    history = history_.current();
    repair = repair_;
  });
  if (!has_glanced) return nullptr;
  report->config = std::move(config);
  const Snapshot& snapshot = report->snapshot;
  const HealthSettings& settings = report->config->health;
  history.advance(snapshot, settings, report->config->collectors.device_filter);
  report->assessment = assess(snapshot, history, settings, repair);
  report->assessment.node = printable(snapshot.system.host_name.value_or(node_));
  report->assessment.notes.emplace_back("The request's timeout came before the collection's end.");
  if (report->incidents)
    date_findings(report->assessment, *report->incidents, snapshot.taken_at.wall);
  return report;
}

void Monitor::forget() {
  const std::lock_guard lock(mutex_);
  wants_fresh_ = true;
}

void Monitor::reconfigure(std::shared_ptr<const Config> config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  wants_fresh_ = true;
}

Duration Monitor::age() {
  const std::lock_guard lock(mutex_);
  return latest_ ? std::chrono::floor<Duration>(Clock::now() - latest_at_) : Duration::max() / 2;
}

// Returns true if an attempt has begun or ended since the journal was last read.
bool Monitor::reload_journal() {
  const std::uint64_t stamp = healing_store_ ? healing_store_->stamp() : 0;
  if (stamp == journal_stamp_) return false;
  const auto progress = [&] {
    const bool any = !journal_->or_empty().entries.empty();
    return any ? std::pair((*journal_)->entries.back().started.time,
                           (*journal_)->entries.back().ending)
               : std::pair<Instant, Ending>();
  };
  const auto before = progress();
  auto loaded = healing_store_->load();
  if (is_late(loaded)) return false;
  journal_stamp_ = stamp;
  journal_ = std::make_shared<const Result<Journal>>(std::move(loaded));
  return progress() != before;
}

void Monitor::track_incidents(Report& report, const History& history) {
  const Config& config = *report.config;
  Counts acknowledgements;
  for (const Device& device : report.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty()) {
      const auto found = history.ports.find(identity_of(device, port.number));
      if (found == history.ports.end()) continue;
      const PortRecord& record = found->second;
      if (record.last_down) report.last_downs[subject_of(device, port)] = *record.last_down;
    }
  }
  for (const auto& [identity, port] : history.ports)
    acknowledgements[port.device + ":" + std::to_string(port.number)] += port.acknowledgements;
  const Journal& journal = journal_->or_empty();
  const bool is_being_repaired =
      journal.unfinished() != nullptr && journal.unfinished()->disruptive &&
      (healing_store_->is_pass_running() || is_step_running(journal, *system_));
  const bool has_scheduler = config.cluster.scheduler != Scheduler::none;
  const bool is_driver_external = has_scheduler && !report.assessment.findings.empty() &&
                                  node_facts_of(report).driver_owner == "external";
  report.incidents =
      incidents_->advance({report.assessment, acknowledgements, moment_of(report.snapshot),
                           report.snapshot.system.machine, is_being_repaired, is_driver_external,
                           has_failed_job_, report.last_downs},
                          {config.cluster.hold, has_scheduler ? config.cluster.relapses : 0});
  date_findings(report.assessment, *report.incidents, report.snapshot.taken_at.wall);
}

void Monitor::judge(Report& report) {
  // The journal of another machine is ignored here, and the next healing pass sets it aside.
  if (journal_->or_empty().is_of_other_machine(report.snapshot.system.machine))
    journal_ = std::make_shared<const Result<Journal>>(Journal());
  if (healing_store_)
    repair_.repair_awaits_reboot = awaits_reboot(journal_->or_empty(), report.snapshot);

  const HealthSettings& settings = report.config->health;
  const History& history =
      history_.advance(report.snapshot, settings, report.config->collectors.device_filter,
                       !incidents_->is_guest(report.config));
  report.assessment = assess(report.snapshot, history, settings, repair_);
  report.assessment.node = printable(report.snapshot.system.host_name.value_or(node_));
  for (const std::string& warning : report.config->warnings)
    report.assessment.notes.push_back(printable(warning, 1024));
  report.healing.journal = journal_;
  track_incidents(report, history);
  timeline_.record(report);
  report.history_stored = history_.stored();
  if (!report.history_stored) {
    report.assessment.notes.push_back(
        printable("The history is not stored, so flaps and error rates are seen only while this "
                  "process runs: " +
                      report.history_stored.error().message,
                  1024));
  }
  if (const auto loss = history_.loss_note(report.snapshot.taken_at.wall))
    report.assessment.notes.push_back(*loss);
}

Report Monitor::make_report(std::shared_ptr<const Config> config, Deadline deadline, bool fresh) {
  const StateAllowance allowance;
  Report report{.config = std::move(config)};
  const bool repaired = reload_journal();
  rdma_->forbid(is_step_running(journal_->or_empty(), *system_));
  report.snapshot =
      collection_.collect({report.config, &report.config->collectors}, deadline, fresh || repaired);
  judge(report);
  if (healing_store_)
    add_healing_state(report, *healing_store_, [&] { return node_facts_of(report); });
  for (const CollectorRun& run : report.snapshot.collectors) {
    read_errors_.try_emplace({run.name, Cause::failed});
    for (const Error& problem : run.problems) {
      if (problem.cause != Cause::absent) ++read_errors_[{run.name, problem.cause}];
    }
  }
  report.read_errors = read_errors_;
  if (watcher_) watcher_(report);
  return report;
}

}  // namespace ibmedic
