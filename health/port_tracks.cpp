#include "health/port_tracks.h"

#include <fmt/core.h>

#include "health/cable_history.h"
#include "health/transport.h"
#include "model/counters.h"

namespace ibmedic {
namespace {

// A driver that is being unloaded takes the link down at most this long before its device goes.
constexpr Duration longest_unload = 1min;

// Unlike operator[], this makes no string for a track that exists.
CounterTrack& track_named(CounterTracks& tracks, std::string_view name) {
  const auto known = tracks.find(name);
  return known != tracks.end() ? known->second : tracks[std::string(name)];
}

void note_fall(const HistoryStep& step, PortRecord& record) {
  if (record.last_down != step.snapshot.taken_at.wall)
    record.down_before = std::exchange(record.last_down, step.snapshot.taken_at.wall);
}

// Sysfs and MADs need not agree, so when the source changes, the difference between their values
// is not counted as errors.
void follow_source(PortRecord& record, const Port& port) {
  if (!port.counters) return;
  const std::string source =
      std::string(name_of(port.counter_source)) + (port.wide_errors ? " wide" : "");
  const std::string before = std::exchange(record.counter_source, source);
  if (before.empty() || before == source) return;
  for (auto& [name, track] : record.tracks) {
    if (find_standard_counter(name) != nullptr) track.last.reset();
  }
}

// A counter can show a fall a look later than the state did.
bool is_behind_state(const PortRecord& record, const CounterTrack& counter) {
  const CounterTrack* state = record.track(downs_by_state);
  return state != nullptr && !state->rises.empty() &&
         (counter.rises.empty() || counter.rises.back().to < state->rises.back().to);
}

bool follow_link_downed(HistoryStep& step, PortRecord& record, const Port& port, bool was_down) {
  const auto value = link_downed_of(port);
  if (!value) return false;
  CounterTrack& track = record.tracks[downs_by_counter];
  step.has_news |= track.last != value;
  CounterTrack::Rise rise = step.follow_counter(track, *value);
  const bool rose = rise.amount > 0;
  if (rose && record.reload_pending) --rise.amount;
  if (rose || port.active()) step.set(record.reload_pending, false);
  const bool is_late = was_down && is_behind_state(record, track);
  track.add(rise);
  if (rise.amount > (is_late ? 1U : 0U)) note_fall(step, record);
  return rose;
}

// IPoIB's carrier also changes when the interface is made, switched off or reconfigured. So it
// is followed only from when the interface is seen with a carrier, and its changes are flaps only
// where link_downed cannot tell.
bool follow_carrier(HistoryStep& step, PortRecord& record, const Device& device, const Port& port,
                    bool reloaded, bool was_down) {
  const IpoibInterface* interface = parent_interface_on(step.interfaces, device, port);
  if (const auto known = record.tracks.find(carrier_changes); known != record.tracks.end()) {
    CounterTrack& track = known->second;
    const bool starts_again = interface == nullptr ? static_cast<bool>(step.snapshot.ipoib)
                                                   : interface->administratively_up.is(false) ||
                                                         *interface->carrier_changes < track.last;
    if (reloaded || starts_again) {
      step.set(track.last, std::optional<std::uint64_t>());
      track.compared = false;
    }
  }
  if (interface == nullptr) return false;
  CounterTrack& track = record.tracks[carrier_changes];
  if (!track.last && (interface->up().is(false) || interface->administratively_up.is(false)))
    return false;
  step.has_news |= track.last != *interface->carrier_changes;
  const CounterTrack::Rise rise = track.follow(*interface->carrier_changes, step.now);
  if (counts_its_downs(step.snapshot, device, port)) return false;
  const bool is_late = was_down && is_behind_state(record, track);
  track.add(rise);
  // A fall and its return are two changes, and the state may have shown one such pair.
  if (rise.amount > (is_late ? 2U : 1U)) note_fall(step, record);
  return rise.amount > 0;
}

// A link counts a burst of errors whenever it goes down or comes up. While it is `disturbed` in
// that way, the counters are followed and their rises are not recorded.
void follow_errors(const HistoryStep& step, PortRecord& record, const Port& port, bool disturbed) {
  const auto follow = [&](std::string_view name, bool is_transport) {
    const auto value =
        (is_transport ? port.hardware_counters : port.counters).or_empty().find(name);
    if (!value) return;
    CounterTrack& track = track_named(record.tracks, name);
    const CounterTrack::Rise rise = step.follow_counter(track, *value, is_transport);
    if (!disturbed) track.add(rise);
  };
  follow(symbol_errors, false);
  for (const ErrorRule& rule : error_rules()) follow(rule.counter, rule.is_transport);
  // The first is among the rules.
  for (const std::string_view name : std::span(exceeded_retry_counters).subspan(1))
    follow(name, true);
  for (const std::string_view name : peer_refusal_counters) follow(name, true);

  if (record.accepted_saturated.empty() || !port.counters) return;
  const Strings saturated = saturated_counters(port);
  std::erase_if(record.accepted_saturated, [&](const std::string& name) {
    return !contains(saturated, name) && port.counters->find(name);
  });
}

void follow_holders(const HistoryStep& step, PortRecord& record, const Device& device) {
  if (!step.snapshot.workloads) return;
  const Strings before = std::exchange(record.holders, workloads_on(step.snapshot, device.name));
  const auto is_gone = [&](const std::string& name) { return !contains(record.holders, name); };
  if (std::any_of(before.begin(), before.end(), is_gone))
    record.tracks[ended_holders].add({step.history.seen_at, step.now, 1});
}

void follow_peer(HistoryStep& step, PortRecord& record, const FabricView* view, bool disturbed) {
  const auto is_peers = [](const auto& entry) { return entry.first.starts_with(peer_prefix); };
  if (disturbed) {
    for (auto& entry : record.tracks) {
      if (is_peers(entry)) entry.second.last.reset();
    }
  }
  if (view == nullptr || !view->peer || !view->survey.peer_counters) return;
  const std::string peer = fmt::format("{}/{}", view->peer->guid, view->peer->port);
  if (std::exchange(record.peer, peer) != peer) std::erase_if(record.tracks, is_peers);

  const Duration asked_at = view->survey.taken_at.steady;
  const auto follow = [&](std::string_view name) {
    const Counts& values = view->survey.peer_counters->values;
    const auto value = values.find(std::string(name));
    if (value == values.end()) return CounterTrack::Rise();
    CounterTrack& track = record.tracks[peer_prefix + value->first];
    if (asked_at <= track.last_at) return CounterTrack::Rise();
    step.has_news |= !track.last;
    const CounterTrack::Rise rise = track.follow(value->second, asked_at);
    if (!disturbed) track.add(rise);
    return rise;
  };
  disturbed |= follow(downs_by_counter).amount > 0;
  follow(symbol_errors);
  for (const ErrorRule& rule : error_rules()) follow(rule.counter);
}

void forget_old_rises(const HistoryStep& step, PortRecord& record) {
  const Retention& kept = step.history.retention;
  for (auto& [name, track] : record.tracks) {
    if (track.rises.empty()) continue;
    const bool counts_downs =
        name == downs_by_counter || name == downs_by_state || name == carrier_changes;
    const Duration of_errors = is_symbol_track(name) ? kept.symbol_errors : kept.errors;
    track.forget_before(step.now - (counts_downs ? kept.downs : of_errors));
  }
}

}  // namespace

void count_fall(const HistoryStep& step, PortRecord& record) {
  record.tracks[downs_by_state].add({step.now, step.now, 1});
  note_fall(step, record);
}

void take_back_unload(HistoryStep& step, PortRecord& record) {
  if (record.up != false) return;
  for (const char* name : {downs_by_state, downs_by_counter, carrier_changes}) {
    const auto track = record.tracks.find(name);
    if (track == record.tracks.end() || track->second.rises.empty()) continue;
    auto& rises = track->second.rises;
    if (step.history.seen_at - rises.back().to > longest_unload) continue;
    if (--rises.back().amount == 0) rises.pop_back();
    if (std::string_view(name) == downs_by_state) record.last_down = record.down_before;
    step.has_news = true;
  }
}

void follow_tracks(HistoryStep& step, PortRecord& record, const Device& device, const Port& port,
                   const LinkChange& change) {
  follow_source(record, port);
  bool disturbed = change.fell || change.reloaded || !is_link_up(port);
  disturbed |= follow_link_downed(step, record, port, change.was_down);
  disturbed |= follow_carrier(step, record, device, port, change.reloaded, change.was_down);
  follow_errors(step, record, port, disturbed);
  follow_holders(step, record, device);
  follow_peer(step, record, fabric_view_of(step.snapshot, device, port), disturbed);
  step.has_news |=
      follow_cable(record, cable_view_of(step.snapshot, device, port), step.now, disturbed);
  forget_old_rises(step, record);
}

}  // namespace ibmedic
