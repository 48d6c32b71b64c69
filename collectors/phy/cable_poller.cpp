#include "collectors/phy/cable_poller.h"

#include <condition_variable>
#include <mutex>

#include "host/process/threads.h"

namespace ibmedic {
namespace {

constexpr double interval_jitter = 0.25;
// A switch that comes back brings up all of its links at once, so their reads are spread out.
constexpr Duration wait_after_link_event = 20s;
constexpr double event_jitter = 0.5;
// However a link flaps, its cable is read no more often than this.
constexpr Duration least_gap_between_reads = 1min;
constexpr Duration longest_cable_read = 1min;
// Each read takes a thread, so further cables wait for the next collection.
constexpr std::ptrdiff_t cable_reads_at_once = 64;

bool is_of_this_link(const CableRecord& record, const CableTarget& target) {
  return record.read_at && record.firmware_fingerprint == target.firmware_fingerprint &&
         record.link_fingerprint == target.link_fingerprint &&
         (!target.far_end || record.peer.empty() || record.peer == target.far_end->id);
}

CableView without_values(const CableRecord& record, CableObstacle obstacle, const char* reason) {
  CableView view;
  for (const LinkEnd end : every(LinkEnd())) {
    view.at(end) = {.obstacle = obstacle,
                    .reason = reason,
                    .has_given_counts = record.view.at(end).has_given_counts,
                    .has_given_module = record.view.at(end).has_given_module};
  }
  return view;
}

}  // namespace

struct CablePoller::Slot {
  std::shared_ptr<const CableRecord> record;
  std::optional<Duration> started;
  std::optional<Duration> event_due;
  double jitter = 1;
  bool is_running = false;
  // An earlier process's read is shown only while it is recent.
  bool has_own_read = false;
  std::string storing_error;

  // Without link_downed, a link comes back with the fingerprint that it had. Clearing it has the
  // cable read again.
  void note_link_down() {
    event_due.reset();
    if (record->link_fingerprint.empty()) return;
    auto changed = std::make_shared<CableRecord>(*record);
    changed->link_fingerprint.clear();
    record = std::move(changed);
  }
};

struct CablePoller::Shared {
  std::shared_ptr<Host> host;
  std::mutex mutex;  // guards every slot
  std::condition_variable finished;
};

CablePoller::CablePoller(std::shared_ptr<Host> host) : shared_(std::make_shared<Shared>()) {
  shared_->host = std::move(host);
}

double CablePoller::jitter_factor(double share) {
  return std::uniform_real_distribution(1 - share, 1 + share)(random_);
}

bool CablePoller::is_due(Slot& slot, const CableTarget& target, const Round& round) {
  const CollectorSettings& settings = *round.settings;
  const Duration now = round.now.steady;
  const CableRecord& record = *slot.record;
  if (!target.is_up || slot.is_running) return false;

  // The gap holds across processes too, such as the checks that a scheduler runs.
  const bool is_of_this_boot = record.read_at && record.read_at->steady <= now &&
                               record.firmware_fingerprint == target.firmware_fingerprint;
  const auto last = is_of_this_boot ? std::optional(record.read_at->steady) : slot.started;
  if (last && now - *last < std::min(least_gap_between_reads, settings.phy_interval / 2))
    return false;

  const bool has_news = !last || !is_of_this_link(record, target) ||
                        (target.far_end && !record.has_asked_peer) ||
                        record.view.local.obstacle == CableObstacle::not_read;
  // A command waits longer than `serve` ever does, so that beside `serve` it sends no MAD.
  const double intervals = settings.one_shot ? 1 + interval_jitter : slot.jitter;
  if (!has_news) return now - *last >= settings.phy_interval * intervals;
  if (settings.one_shot) return true;
  if (!slot.event_due) {
    // The first read of a cable follows no link event, so it need not wait.
    const Duration wait =
        record.read_at ? std::min(wait_after_link_event, settings.phy_interval / 4) : 0s;
    slot.event_due = now + std::chrono::floor<Duration>(wait * jitter_factor(event_jitter));
  }
  // The far end can be asked only once the survey has found its address, so the read waits a little
  // for that.
  return now >= *slot.event_due + (target.awaits_survey ? wait_after_link_event : 0s);
}

void CablePoller::start(const std::shared_ptr<Slot>& slot, const CableTarget& target,
                        const Round& round) {
  const auto read = [shared = shared_, slot, target, round, known = slot->record] {
    auto record = std::make_shared<CableRecord>(*known);
    // A capture changes no stored state.
    const bool is_worth_storing =
        read_cable(shared->host->off_the_record(), round, target, *record) &&
        !shared->host->keeps_answers();
    const Outcome stored = is_worth_storing ? store_cable_record(round.settings->state_directory,
                                                                 target.identity, *record)
                                            : Outcome(done);
    const std::lock_guard lock(shared->mutex);
    slot->record = std::move(record);
    slot->storing_error = stored ? "" : stored.error().message;
    slot->is_running = false;
    slot->has_own_read = true;
    shared->finished.notify_all();
  };
  // At the system's limit of threads, the next collection tries again.
  if (!start_thread(read)) return;
  slot->is_running = true;
  slot->started = round.now.steady;
  slot->event_due.reset();
  slot->jitter = jitter_factor(interval_jitter);
}

Cables CablePoller::follow(const std::vector<CableTarget>& targets, const Round& round,
                           Strings& problems) {
  const CollectorSettings& settings = *round.settings;
  std::unique_lock lock(shared_->mutex);
  std::vector<std::shared_ptr<Slot>> slots;
  std::vector<const Slot*> started;
  const auto room = cable_reads_at_once -
                    std::count_if(slots_.begin(), slots_.end(),
                                  [](const auto& entry) { return entry.second->is_running; });
  for (const CableTarget& target : targets) {
    std::shared_ptr<Slot>& slot = slots_[target.identity];
    if (!slot || (slot->record->node_guid != target.node_guid && !slot->is_running)) {
      slot = std::make_shared<Slot>();
      slot->record = std::make_shared<const CableRecord>(
          load_cable_record(settings.state_directory, target.identity, target.node_guid));
    }
    slots.push_back(slot);
    if (!target.is_up) slot->note_link_down();
    if (!is_due(*slot, target, round) || std::ssize(started) >= room) continue;
    start(slot, target, round);
    started.push_back(slot.get());
  }
  if (settings.one_shot) {
    // Each end stops at its first query that stays unanswered.
    const Duration patience = settings.fabric.timeout * (2 * settings.fabric.tries + 2);
    shared_->finished.wait_for(lock, patience, [&] {
      return std::none_of(started.begin(), started.end(), std::mem_fn(&Slot::is_running));
    });
  }

  Cables cables;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const CableTarget& target = targets[index];
    const Slot& slot = *slots[index];
    const CableRecord& record = *slot.record;
    const Duration now = round.now.steady;
    const Duration read_at = record.read_at.value_or(Instant()).steady;
    const bool is_stuck =
        slot.is_running &&
        (settings.one_shot || now - slot.started.value_or(now) > longest_cable_read);
    const bool is_stale =
        !slot.has_own_read && std::chrono::abs(now - read_at) > settings.phy_interval * 2;
    CableView& view = cables[target.subject];
    if (!target.is_up) {
      view = without_values(record, CableObstacle::link_down, "the link is down");
    } else if (is_stuck) {
      view = without_values(record, CableObstacle::no_answer, "the read has not returned");
    } else if (!is_of_this_link(record, target) || is_stale) {
      view = without_values(record, CableObstacle::not_read, "it has not been read yet");
    } else {
      view = record.view;
    }
    if (!slot.storing_error.empty()) problems.push_back(slot.storing_error);
  }
  // A port that comes back is loaded from the state directory again.
  std::erase_if(slots_, [&](const auto& entry) {
    return !entry.second->is_running && !contains(slots, entry.second);
  });
  return cables;
}

}  // namespace ibmedic
