#include "agent/incident_store.h"

#include "host/host.h"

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
    incident.spells[key.substr(0, space)] = {since, Severity::critical, true};
    incident.critical_since = since;
  }
  for (const auto& [subject, link] : standing.links) incidents.subjects[subject].relapses = link;
  return incidents;
}

}  // namespace

IncidentStore::IncidentStore(std::string directory, Access access)
    : directory_(std::move(directory)),
      access_(access),
      file_(directory_ + "/incidents.json", {.size_limit = 16 * mebibyte}) {
  StateFile<StandingFile> released(directory_ + StandingFile::name, {.size_limit = mebibyte});
  if (const auto standing = released.load()) incidents_ = incidents_of(*standing);
}

void IncidentStore::reload() {
  if (!file_.has_changed()) return;
  auto loaded = file_.load();
  is_stored_ = static_cast<bool>(loaded);
  if (loaded) incidents_ = std::move(*loaded);
}

Incidents IncidentStore::current() {
  const std::lock_guard guard(mutex_);
  reload();
  return incidents_;
}

Incidents IncidentStore::advance(const NodeView& look, const RelapseRule& rule) {
  const std::lock_guard guard(mutex_);
  reload();
  Incidents next = advance_incidents(incidents_, look, rule);
  if (access_ == Access::read_only || (next == incidents_ && is_stored_))
    return incidents_ = std::move(next);

  // Without the lock an update can be lost, which the next look makes up for.
  make_directories(directory_);
  const auto lock = lock_file(directory_ + "/incidents.lock", 500ms);
  reload();
  incidents_ = advance_incidents(incidents_, look, rule);
  is_stored_ = static_cast<bool>(file_.save(incidents_));
  if (is_stored_) remove_file(directory_ + StandingFile::name);
  return incidents_;
}

}  // namespace ibmedic
