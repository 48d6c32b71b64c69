#include "collectors/fabric/poller.h"

#include "collectors/fabric/survey.h"
#include "host/process/threads.h"

namespace ibmedic {
namespace {

constexpr double jitter = 0.25;
// The shortest time between two surveys of a port. It applies when a link flaps, and when a silent
// manager is asked again.
constexpr Duration shortest_gap = 10s;
constexpr Duration longest_survey = 1min;
// Each survey takes a thread, so further ports wait for the next collection.
constexpr std::ptrdiff_t surveys_at_once = 64;

bool calls_for_back_off(Obstacle obstacle) {
  return obstacle == Obstacle::no_qp0 || obstacle == Obstacle::needs_grh ||
         obstacle == Obstacle::no_answer || obstacle == Obstacle::no_permission;
}

// These obstacles come from this process and not from the fabric. Another process may have the
// permission or the library, so such a survey is not stored for it.
bool is_own_lack(Obstacle obstacle) {
  return obstacle == Obstacle::not_asked || obstacle == Obstacle::no_library ||
         obstacle == Obstacle::no_umad || obstacle == Obstacle::container_lacks_device ||
         obstacle == Obstacle::no_permission;
}

Obstacle obstacle_to_opening(const Error& error) {
  if (error.cause == Cause::invalid) return Obstacle::container_lacks_device;
  return error.cause == Cause::denied ? Obstacle::no_permission : Obstacle::no_umad;
}

bool is_bad_news(const Survey& survey) {
  return survey.manager_up() == false || survey.obstacle == Obstacle::unconfirmed;
}

bool is_recent(const Survey& survey, const Round& round) {
  const Duration age = round.now.steady - survey.taken_at.steady;
  const double intervals =
      calls_for_back_off(survey.obstacle) ? FabricSettings::back_off : 1 + jitter;
  return age >= 0ms && age <= round.settings->fabric.interval * intervals;
}

// An earlier release stored neither the rate nor link_downed, so its surveys are compared by their
// fingerprint.
bool has_bounced(const StoredSurvey& known, const FabricPoller::Target& target) {
  return (known.gbps ? *known.gbps != target.gbps
                     : known.link_fingerprint != target.link_fingerprint) ||
         (known.downs && target.downs && *known.downs != *target.downs);
}

// A link that is down keeps its last far end, so that a finding can name it. One that has come up
// again has none until it is surveyed, since its cable may have been moved.
void follow_cable(StoredSurvey& known, const FabricPoller::Target& target, bool may_have_moved) {
  FabricView& view = known.view;
  if (target.is_up && may_have_moved && view.peer)
    view.former_peer = std::exchange(view.peer, std::nullopt);
  if (!target.is_up && view.former_peer) view.peer = std::exchange(view.former_peer, std::nullopt);
  known.gbps = target.gbps;
  if (target.downs) known.downs = target.downs;
}

}  // namespace

struct FabricPoller::Slot {
  StoredSurvey known;
  SurveyMemory memory;
  std::optional<Duration> started;
  std::uint64_t registration = 0;
  bool wanted = true;
  bool running = false;
};

struct FabricPoller::Shared {
  std::shared_ptr<Host> host;
  std::mutex mutex;
  std::condition_variable finished;
  std::map<std::string, Slot> slots;  // by port GUID
};

// One survey, run on its own thread. It works on copies, because collections go on meanwhile.
struct FabricPoller::Job {
  std::shared_ptr<Shared> shared;
  std::shared_ptr<SmInfoCache> sm_info;
  Target target;
  Round round;
  StoredSurvey known;
  SurveyMemory memory;

  void operator()() {
    const Survey before = known.view.survey;
    Survey& survey = known.view.survey;
    look();
    survey.taken_at = round.now;
    if (survey.manager_up() == false && !round.settings->one_shot && !is_bad_news(before)) {
      survey.obstacle = Obstacle::unconfirmed;
      survey.reason = "the manager has missed one survey, and will be asked again";
    }
    if (!is_own_lack(survey.obstacle)) {
      store_survey(round.settings->state_directory, target.guid, known);
    } else if (before.manager_up() && is_recent(before, round) && round.settings->one_shot) {
      survey = before;
    }

    const std::lock_guard lock(shared->mutex);
    Slot& slot = shared->slots[target.guid];
    slot.known = known;
    slot.memory = memory;
    slot.wanted =
        survey.obstacle == Obstacle::unconfirmed || survey.obstacle == Obstacle::not_asked;
    slot.running = false;
    shared->finished.notify_all();
  }

  void look() {
    const auto cannot = [&](Obstacle obstacle, const Error& error) {
      known.view.survey = {.obstacle = obstacle, .reason = error.message};
    };
    const auto claim = round.rdma->claim();
    if (!claim) return cannot(Obstacle::not_asked, claim.error());
    if (const Outcome loaded = shared->host->load_mad_library(); !loaded)
      return cannot(Obstacle::no_library, loaded.error());
    const auto port =
        target.plane ? open_with_plane(*shared->host, target.device, target.number, *target.plane)
                     : shared->host->open_mad_port(target.device, target.number);
    if (!port) return cannot(obstacle_to_opening(port.error()), port.error());
    survey_port({**port, target.number, target.pkey_index, target.lid, target.is_virtual,
                 round.settings->fabric, *sm_info, target.plane ? target.plane->number : 0},
                memory, known.view);
  }
};

FabricPoller::FabricPoller(std::shared_ptr<Host> host) : shared_(std::make_shared<Shared>()) {
  shared_->host = std::move(host);
}

FabricPoller::Slot& FabricPoller::slot_for(const Target& target, const Round& round,
                                           const std::string& boot_id) {
  const auto [entry, is_new] = shared_->slots.try_emplace(target.guid);
  Slot& slot = entry->second;
  Survey& survey = slot.known.view.survey;
  if (auto stored = stored_->extract(target.guid); stored && is_new) {
    slot.known = std::move(stored.mapped());
    if (!is_recent(survey, round)) survey = {};
    slot.wanted = survey.obstacle == Obstacle::not_asked || is_bad_news(survey);
  }
  // Only a reload that this process has seen discards the survey. One from the state directory
  // stays valid across a reload, as long as the link is the same as before.
  const bool is_reloaded =
      std::exchange(slot.registration, target.registration) != target.registration && !is_new;
  const bool may_have_moved =
      is_reloaded || slot.known.boot_id != boot_id || has_bounced(slot.known, target);
  follow_cable(slot.known, target, may_have_moved);
  // The link may have changed, so the last survey no longer describes it.
  if (may_have_moved || slot.known.link_fingerprint != target.link_fingerprint) {
    survey = {};
    slot.memory = {};
    slot.known.link_fingerprint = target.link_fingerprint;
    slot.known.boot_id = boot_id;
    slot.wanted = true;
  }
  return slot;
}

// All ports are surveyed in the same rounds, so that they can share the manager's answer.
bool FabricPoller::begins_round(const Round& round, Duration since) {
  const bool due =
      last_round_ && round.now.steady - *last_round_ >= round.settings->fabric.interval * jitter_;
  if (last_round_ && !due) return false;
  last_round_ = due ? round.now.steady : since;
  jitter_ = std::uniform_real_distribution(1 - jitter, 1 + jitter)(random_);
  return due;
}

Fabric FabricPoller::follow(const std::vector<Target>& targets, const Round& round,
                            const std::string& boot_id) {
  const CollectorSettings& settings = *round.settings;
  const Duration now = round.now.steady;
  if (!stored_) stored_ = load_surveys(settings.state_directory);
  std::unique_lock lock(shared_->mutex);

  std::vector<Slot*> slots;
  Duration oldest = now;
  for (const Target& target : targets) {
    const Survey& survey = slots.emplace_back(&slot_for(target, round, boot_id))->known.view.survey;
    if (survey.manager_up()) oldest = std::min(oldest, survey.taken_at.steady);
  }
  const bool is_round = begins_round(round, oldest);
  const auto sm_info = std::make_shared<SmInfoCache>();
  std::vector<const Slot*> started;
  const auto room =
      surveys_at_once - std::count_if(slots.begin(), slots.end(), std::mem_fn(&Slot::running));
  for (std::size_t index = 0; index < targets.size(); ++index) {
    Slot& slot = *slots[index];
    const Survey& survey = slot.known.view.survey;
    slot.wanted |= is_round && !(calls_for_back_off(survey.obstacle) && is_recent(survey, round));
    const Duration gap = std::min(shortest_gap, settings.fabric.interval / 2);
    if (!slot.wanted || slot.running || (slot.started && now - *slot.started < gap)) continue;
    if (std::ssize(started) >= room) continue;
    // At the system's limit of threads, the next collection tries again.
    if (!start_thread(Job{shared_, sm_info, targets[index], round, slot.known, slot.memory}))
      continue;
    slot.running = true;
    slot.started = now;
    started.push_back(&slot);
  }
  if (settings.one_shot) {
    const Duration patience = settings.fabric.timeout * (3 * settings.fabric.tries + 1);
    shared_->finished.wait_for(lock, patience, [&] {
      return std::none_of(started.begin(), started.end(), std::mem_fn(&Slot::running));
    });
  }

  Fabric fabric;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Slot& slot = *slots[index];
    Survey& survey = (fabric[targets[index].subject] = slot.known.view).survey;
    if (slot.running && (settings.one_shot || now - *slot.started > longest_survey))
      survey = {.reason = "the survey has not returned"};
    if (survey.obstacle == Obstacle::not_asked && survey.reason.empty())
      survey.reason = "the link has not been surveyed yet";
  }
  // A port that has been gone for a day is dropped from memory. If it comes back, its far end is
  // read from the state directory again.
  const auto gone = std::erase_if(shared_->slots, [&](const auto& entry) {
    return !entry.second.running && !contains(slots, &entry.second) &&
           now - entry.second.started.value_or(0ms) > 24h;
  });
  if (gone > 0) stored_.reset();
  return fabric;
}

}  // namespace ibmedic
