#include "agent/incident_store.h"

#include <fmt/core.h>

#include "host/host.h"
#include "host/log.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// Release 0.1.0 kept how long findings had lasted in this file.
struct StandingFile {
  static constexpr int format_version = 1;
  static constexpr const char* name = "/standing.json";

  std::map<std::string, Moment> first_seen;  // by "check subject", or "blind"
  std::map<std::string, Relapses> links;     // by subject
};

void describe(Fields& fields, StandingFile& standing) {
  fields("first_seen", standing.first_seen);
  fields("links", standing.links);
}

Incidents incidents_of(const StandingFile& standing) {
  Incidents incidents;
  for (const auto& [key, since] : standing.first_seen) {
    const std::size_t space = key.find(' ');
    if (space == std::string::npos) {
      incidents.blind_since = since;
      continue;
    }
    // That file has no severities. The next look sets them, and ends what is not critical.
    Incident& incident = incidents.subjects[key.substr(space + 1)];
    incident.spells[key.substr(0, space)] = {.since = since,
                                             .severity = Severity::critical,
                                             .is_unseen = true,
                                             .began = since.time.wall};
    incident.critical_since = since;
  }
  for (const auto& [subject, link] : standing.links) incidents.subjects[subject].relapses = link;
  return incidents;
}

StateFile<Incidents> incidents_file(const std::string& directory) {
  return {directory + "/incidents.json",
          {.size_limit = 16 * mebibyte, .durability = Durability::on_disk}};
}

Sight sight_of(const Options& options) {
  // The incidents go into captures, and a path can hold a user's name.
  Sight sight{.config_file = std::to_string(stable_hash(absolute_path(options.config_path()))),
              .disabled_collectors = options.disabled_collectors};
  if (!options.device_exclude.empty()) sight.device_filter = "not " + options.device_exclude;
  if (!options.device_include.empty()) sight.device_filter = "only " + options.device_include;
  Strings& names = sight.disabled_collectors;
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return sight;
}

std::string outlook_of(Config config, const Sight& sight) {
  config.cluster = {.hold = config.cluster.hold, .relapses = config.cluster.relapses};
  return std::to_string(stable_hash(fmt::format("{}\n{}\n{}", sight.device_filter,
                                                join(sight.disabled_collectors, " "),
                                                to_text_without_healing(std::move(config)))));
}

}  // namespace

IncidentStore::IncidentStore(std::string directory, Access access, Looker looker, Sight sight)
    : directory_(std::move(directory)),
      access_(access),
      looker_(looker),
      sight_(std::move(sight)),
      file_(incidents_file(directory_)) {
  if (directory_.empty()) return;
  StateFile<StandingFile> released(directory_ + StandingFile::name, {.size_limit = mebibyte});
  if (const auto standing = released.load()) incidents_ = incidents_of(*standing);
}

IncidentStore::IncidentStore(const Options& options, Access access, Looker looker)
    : IncidentStore(options.state_directory, access, looker, sight_of(options)) {}

IncidentStore::IncidentStore(Incidents incidents)
    : IncidentStore("", Access::read_only, Looker::keeper) {
  incidents_ = std::move(incidents);
}

Incidents IncidentStore::peek(const std::string& directory) {
  return IncidentStore(directory, Access::read_only).current();
}

void IncidentStore::reload() {
  if (directory_.empty() || !file_.has_changed()) return;
  auto loaded = file_.load();
  is_stored_ = static_cast<bool>(loaded);
  is_damaged_ = !loaded && loaded.error().cause == Cause::invalid;
  if (loaded) incidents_ = std::move(*loaded);
  // The lock's file may have been removed with this one.
  if (loaded.absent()) keeper_lock_.reset();
}

void IncidentStore::store() {
  if (is_damaged_) {
    if (const auto kept = file_.set_aside()) {
      log::warn("the stored incidents are damaged, and are set aside", {{"file", *kept}});
      is_damaged_ = false;
    }
  }
  is_stored_ = !is_damaged_ && file_.save(incidents_);
  if (is_stored_) remove_file(directory_ + StandingFile::name);
}

Incidents IncidentStore::current() {
  const std::lock_guard guard(mutex_);
  reload();
  return incidents_;
}

bool IncidentStore::is_guest(const std::shared_ptr<const Config>& config) {
  const std::lock_guard guard(mutex_);
  if (directory_.empty()) return false;
  reload();
  const std::string lock_path = directory_ + "/serve.lock";
  if (looker_ == Looker::keeper && !keeper_lock_ && !is_locked(lock_path).is(true)) {
    make_directories(directory_);
    if (auto lock = lock_file(lock_path, 0ms, Sharing::shared)) keeper_lock_ = std::move(*lock);
  }
  const bool is_beside_keeper = !keeper_lock_ && is_locked(lock_path).is(true);
  // Printing the config takes time, which a command that runs alone need not spend.
  if ((is_beside_keeper || looker_ == Looker::keeper) && std::exchange(config_, config) != config)
    outlook_ = outlook_of(*config, sight_);
  is_guest_ = is_beside_keeper && !incidents_.kept_with.empty() && incidents_.kept_with != outlook_;
  return is_guest_;
}

Incidents IncidentStore::advance(NodeView look, const IncidentRules& rules) {
  const std::lock_guard guard(mutex_);
  look.looker = is_guest_ ? Looker::guest : looker_;
  look.sight = sight_;
  look.outlook = outlook_;
  // A prolog leaves collectors out to be quick, and its verdict must reach the keeper all the same.
  const bool may_store = access_ == Access::read_write && (!is_guest_ || look.has_failed_job);
  if (file_.is_queued()) is_stored_ = static_cast<bool>(file_.follow_save());
  reload();
  Incidents next = advance_incidents(incidents_, look, rules);
  if (may_store && (next != incidents_ || (!is_stored_ && !file_.is_queued()))) {
    // Without the lock an update can be lost, which the next look makes up for.
    make_directories(directory_);
    const auto lock = lock_file(directory_ + "/incidents.lock", 500ms);
    reload();
    incidents_ = advance_incidents(incidents_, look, rules);
    store();
    next = incidents_;
  } else {
    incidents_ = next;
  }
  next.is_private = is_guest_;
  return next;
}

}  // namespace ibmedic
