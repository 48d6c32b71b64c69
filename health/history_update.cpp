// Updates the history from a snapshot.
#include <fmt/core.h>

#include <set>

#include "health/cable_history.h"
#include "health/history.h"
#include "health/port_scope.h"
#include "health/transport.h"
#include "model/counters.h"
#include "model/moment.h"

namespace ibmedic {
namespace {

// Two processes can save their snapshots in the opposite order to that in which they took them. A
// clock that goes back by more than this means a reboot.
constexpr Duration longest_overtaking = 2min;
// A driver that is being unloaded takes the link down at most this long before its device goes.
constexpr Duration longest_unload = 1min;

// A reboot mends no cable, so what the links have counted lately is kept. A history that has no
// wall time cannot say how long ago that was.
void begin_new_boot(History& history, const Instant& now) {
  const Duration gap =
      time_between({{history.seen_on.value_or(now.wall), history.seen_at}, "last"}, {now, "next"});
  for (auto& [identity, port] : history.ports) {
    port.up_since_boot = false;
    port.up.reset();
    port.up_at.reset();
    port.gone_since.reset();
    port.registration = 0;
    port.reload_pending = false;
    port.holders.clear();
    if (!history.seen_on) port.tracks.clear();
    for (auto& [name, track] : port.tracks)
      track.carry_over_reboot(now.steady - gap - history.seen_at);
    std::erase_if(port.tracks, [](const auto& entry) { return entry.second.rises.empty(); });
  }
  history.seen_at = now.steady - gap;
  history.reading_time = {};
  history.cards.clear();
  for (auto& [key, mark] : history.marks) mark = {.before_this_boot = true};
}

class Advance {
 public:
  Advance(History& history, const Snapshot& snapshot, const HealthSettings& settings,
          const DeviceFilter& filter)
      : history_(history),
        snapshot_(snapshot),
        settings_(settings),
        filter_(filter),
        scope_(snapshot, settings),
        now_(snapshot.taken_at.steady) {}

  bool run() {
    const Thresholds& limits = settings_.thresholds;
    Retention& kept = history_.retention;
    set(kept.downs, std::max(kept.downs, limits.flap_window + limits.flap_clear_after));
    set(kept.errors, std::max(kept.errors, limits.error_window));
    set(kept.pcie, std::max(kept.pcie, limits.pcie_window));
    kept.symbol_errors =
        std::max({kept.symbol_errors, limits.short_errors.window, limits.long_errors.window});

    for (const PciFunction& function : snapshot_.pci.or_empty()) {
      on_bus_.insert(function.address);
      if (function.filtered_out) hidden_cards_.insert(function.address);
    }
    for (const Device& device : snapshot_.devices.or_empty()) present_.insert(identity_of(device));
    forget_management_devices();
    std::set<std::string> followed;
    for (const Device& device : snapshot_.devices.or_empty()) {
      if (device.role != DeviceRole::fabric || is_lent_to_guests(snapshot_, device)) continue;
      for (const Port& port : device.ports.or_empty()) {
        // The counters of two devices in one record would look like resets and rises.
        if (followed.insert(identity_of(device, port.number)).second) follow_port(device, port);
      }
    }
    if (snapshot_.devices) note_the_gone();
    for (const PciFunction& function : snapshot_.pci.or_empty()) follow_card(function);
    if (snapshot_.extensions) follow_extensions();
    return news_;
  }

 private:
  template <class T>
  void set(T& field, const T& value) {
    news_ |= std::exchange(field, value) != value;
  }

  bool is_hidden(const PortRecord& record) const {
    return (filter_ && !filter_(record.device)) || hidden_cards_.contains(record.card);
  }

  // An older release, or a user who cannot read the card's VPD, has taken these for fabric ports.
  void forget_management_devices() {
    std::set<std::pair<std::string, std::string>> devices;  // name and card
    for (const Device& device : snapshot_.devices.or_empty()) {
      if (device.role == DeviceRole::fabric) continue;
      devices.emplace(device.name, identity_of(device));
      devices.emplace(device.name, device.pci_address.or_empty());
    }
    news_ |= std::erase_if(history_.ports, [&](const auto& entry) {
               return devices.contains({entry.second.device, entry.second.card});
             }) > 0;
  }

  // When two looks overlap, the one that began later may have read a counter earlier. A lower value
  // is then no reset, and is left for the next look to judge.
  CounterTrack::Rise follow_counter(CounterTrack& track, std::uint64_t value,
                                    bool wraps = false) const {
    if (value < track.last && now_ < history_.seen_at + history_.reading_time) return {};
    return track.follow(value, now_, wraps);
  }

  // A new port replaces the record of one that is gone: that of the same card if it has moved to
  // another slot, or else of the same model, as when a VM has moved to another host. The old
  // address is then not reported as missing.
  void forget_predecessor(const Device& device, unsigned number) {
    auto chosen = history_.ports.end();
    for (auto each = history_.ports.begin(); each != history_.ports.end(); ++each) {
      const PortRecord& record = each->second;
      if (present_.contains(record.card) || record.number != number) continue;
      if (device.node_guid.is(record.node_guid)) {
        chosen = each;
        break;
      }
      const bool is_gone = !is_hidden(record) && !on_bus_.contains(record.card);
      if (is_gone && record.board_id == device.board_id.or_empty()) chosen = each;
    }
    if (chosen != history_.ports.end()) history_.ports.erase(chosen);
  }

  PortRecord& record_for(const Device& device, unsigned number) {
    const std::string identity = identity_of(device, number);
    if (!history_.ports.contains(identity)) forget_predecessor(device, number);
    PortRecord& record = history_.ports[identity];
    if (device.node_guid && !record.node_guid.empty() && *device.node_guid != record.node_guid)
      record = {};
    set(record.device, device.name);
    record.card = identity_of(device);
    record.number = number;
    if (device.node_guid) set(record.node_guid, *device.node_guid);
    if (device.board_id) record.board_id = *device.board_id;
    if (device.firmware_version) set(record.firmware_version, *device.firmware_version);
    if (device.vpd) {
      set(record.part_number, device.vpd->part_number);
      set(record.serial_number, device.vpd->serial_number);
    }
    return record;
  }

  void follow_port(const Device& device, const Port& port) {
    if (!port.state || !port.link_layer) return;
    PortRecord& record = record_for(device, port.number);
    if (port.guid) record.port_guid = *port.guid;
    // The driver takes the link down when it lets go of the card, and that is no flap.
    const bool reloaded =
        record.gone_since.has_value() || (record.registration != 0 && device.registration != 0 &&
                                          record.registration != device.registration);
    if (reloaded) take_back_unload(record);
    record.reload_pending |= reloaded;
    record.gone_since.reset();
    record.registration = device.registration;

    const bool up = is_link_up(port);
    const bool was_down = record.up == false;
    bool fell = record.up == true && !up;
    if (fell && !reloaded) {
      record.tracks[downs_by_state].add({now_, now_, 1});
      note_fall(record);
    }
    set(record.up, std::optional(up));
    if (up) record.up_at = now_;
    // A port that was switched to a link layer that is not judged keeps the layer it had before,
    // which is the evidence for wrong_link_layer.
    const Expectations& expect = settings_.expect;
    const PortGroup* group = group_of(expect, device, port);
    const bool keeps_layer = names_layer(expect, group, *port.link_layer) || record.up_as.empty() ||
                             !names_layer(expect, group, record.up_as);
    if (up && keeps_layer) {
      if (record.up_as != *port.link_layer) record.best_gbps = 0;
      set(record.up_as, *port.link_layer);
      record.up_since_boot = true;
      if (port.rate) set(record.best_gbps, std::max(record.best_gbps, port.rate->gbps));
    }
    if (port.active()) set(record.retired, false);
    if (record.best_gbps > record.accepted_gbps) record.accepted_gbps = 0;
    if (!scope_.judges(device, port)) return;

    follow_source(record, port);
    fell |= follow_link_downed(record, port, was_down);
    fell |= follow_carrier(record, device, port, reloaded, was_down);
    follow_errors(record, port, fell || reloaded || !up);
    follow_holders(record, device);
    follow_peer(record, fabric_view_of(snapshot_, device, port), fell || reloaded || !up);
    news_ |=
        follow_cable(record, cable_view_of(snapshot_, device, port), now_, fell || reloaded || !up);
    forget_old(record);
  }

  void note_fall(PortRecord& record) const {
    if (record.last_down != snapshot_.taken_at.wall)
      record.down_before = std::exchange(record.last_down, snapshot_.taken_at.wall);
  }

  // Sysfs and MADs need not agree, so when the source changes, the difference between their values
  // is not counted as errors.
  static void follow_source(PortRecord& record, const Port& port) {
    if (!port.counters) return;
    const std::string source =
        fmt::format("{}{}", name_of(port.counter_source), port.wide_errors ? " wide" : "");
    const std::string before = std::exchange(record.counter_source, source);
    for (auto& [name, track] : record.tracks) {
      if (!before.empty() && before != source && find_standard_counter(name) != nullptr)
        track.last.reset();
    }
  }

  // A collection can see the link go down just before the device is removed. That fall has been
  // counted by then, and turns out to have been the driver's doing.
  void take_back_unload(PortRecord& record) {
    if (record.up != false) return;
    for (const char* name : {downs_by_state, downs_by_counter, carrier_changes}) {
      const auto track = record.tracks.find(name);
      if (track == record.tracks.end() || track->second.rises.empty()) continue;
      auto& rises = track->second.rises;
      if (history_.seen_at - rises.back().to > longest_unload) continue;
      if (--rises.back().amount == 0) rises.pop_back();
      if (std::string_view(name) == downs_by_state) record.last_down = record.down_before;
      news_ = true;
    }
  }

  bool follow_link_downed(PortRecord& record, const Port& port, bool was_down) {
    const auto value = link_downed_of(port);
    if (!value) return false;
    CounterTrack& track = record.tracks[downs_by_counter];
    news_ |= track.last != value;
    CounterTrack::Rise rise = follow_counter(track, *value);
    const bool rose = rise.amount > 0;
    if (rose && record.reload_pending) --rise.amount;
    if (rose || port.active()) set(record.reload_pending, false);
    const bool is_late = was_down && is_behind_state(record, track);
    track.add(rise);
    if (rise.amount > (is_late ? 1U : 0U)) note_fall(record);
    return rose;
  }

  // A counter can show a fall a look later than the state did.
  static bool is_behind_state(const PortRecord& record, const CounterTrack& counter) {
    const CounterTrack* state = record.track(downs_by_state);
    return state != nullptr && !state->rises.empty() &&
           (counter.rises.empty() || counter.rises.back().to < state->rises.back().to);
  }

  // IPoIB's carrier also changes when the interface is made, switched off or reconfigured. So it
  // is followed only from when the interface is seen with a carrier, and its changes are flaps only
  // where link_downed cannot tell.
  bool follow_carrier(PortRecord& record, const Device& device, const Port& port, bool reloaded,
                      bool was_down) {
    const IpoibInterface* interface = parent_interface_on(snapshot_, device, port);
    if (const auto known = record.tracks.find(carrier_changes); known != record.tracks.end()) {
      CounterTrack& track = known->second;
      const bool starts_again = interface == nullptr ? static_cast<bool>(snapshot_.ipoib)
                                                     : interface->administratively_up.is(false) ||
                                                           *interface->carrier_changes < track.last;
      if (reloaded || starts_again) {
        set(track.last, std::optional<std::uint64_t>());
        track.compared = false;
      }
    }
    if (interface == nullptr) return false;
    CounterTrack& track = record.tracks[carrier_changes];
    if (!track.last && (interface->up().is(false) || interface->administratively_up.is(false)))
      return false;
    news_ |= track.last != *interface->carrier_changes;
    const CounterTrack::Rise rise = track.follow(*interface->carrier_changes, now_);
    if (counts_its_downs(snapshot_, device, port)) return false;
    const bool is_late = was_down && is_behind_state(record, track);
    track.add(rise);
    // A fall and its return are two changes, and the state may have shown one such pair.
    if (rise.amount > (is_late ? 2U : 1U)) note_fall(record);
    return rise.amount > 0;
  }

  // A link counts a burst of errors whenever it goes down or comes up. While it is `disturbed` in
  // that way, the counters are followed and their rises are not recorded.
  void follow_errors(PortRecord& record, const Port& port, bool disturbed) {
    const auto follow = [&](std::string_view name, bool is_transport) {
      const auto value =
          (is_transport ? port.hardware_counters : port.counters).or_empty().find(name);
      if (!value) return;
      CounterTrack& track = record.tracks[std::string(name)];
      const CounterTrack::Rise rise = follow_counter(track, *value, is_transport);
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

  void follow_holders(PortRecord& record, const Device& device) {
    if (!snapshot_.workloads) return;
    const Strings before = std::exchange(record.holders, workloads_on(snapshot_, device.name));
    const auto is_gone = [&](const std::string& name) { return !contains(record.holders, name); };
    if (std::any_of(before.begin(), before.end(), is_gone))
      record.tracks[ended_holders].add({history_.seen_at, now_, 1});
  }

  void follow_peer(PortRecord& record, const FabricView* view, bool disturbed) {
    const auto is_peers = [](const auto& entry) { return entry.first.starts_with(peer_prefix); };
    for (auto& entry : record.tracks) {
      if (disturbed && is_peers(entry)) entry.second.last.reset();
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
      news_ |= !track.last;
      const CounterTrack::Rise rise = track.follow(value->second, asked_at);
      if (!disturbed) track.add(rise);
      return rise;
    };
    disturbed |= follow(downs_by_counter).amount > 0;
    follow(symbol_errors);
    for (const ErrorRule& rule : error_rules()) follow(rule.counter);
  }

  void forget_old(PortRecord& record) const {
    const Retention& kept = history_.retention;
    for (auto& [name, track] : record.tracks) {
      const bool counts_downs =
          name == downs_by_counter || name == downs_by_state || name == carrier_changes;
      const Duration of_errors = is_symbol_track(name) ? kept.symbol_errors : kept.errors;
      track.forget_before(now_ - (counts_downs ? kept.downs : of_errors));
    }
  }

  void note_the_gone() {
    for (auto& [identity, record] : history_.ports) {
      // A device that hangs before it has told its address is known by its name alone.
      if (present_.contains(record.card) || present_.contains(record.device) || is_hidden(record))
        continue;
      take_back_unload(record);
      set(record.up, std::optional<bool>());
      if (!record.gone_since) record.gone_since = now_;
    }
    // Only a PCI card whose port has been up can be reported as missing. Other records, such as
    // those of software devices, are dropped an hour after the device has gone.
    std::erase_if(history_.ports, [&](const auto& entry) {
      const PortRecord& record = entry.second;
      return record.gone_since && (!is_pci_address(record.card) || record.up_as.empty()) &&
             !record.retired && now_ - *record.gone_since > 1h;
    });
  }

  // An error can be counted at either end of the card's own link, and a fatal one at the root port.
  void follow_card(const PciFunction& function) {
    const auto follow = [&](const PcieEnd& end, std::string_view kind,
                            const Reading<std::uint64_t>& count) {
      if (!count) return;
      CounterTrack& track =
          history_.cards[function.address].pcie_errors[fmt::format("{} {}", end.address, kind)];
      // The counters start at zero with each boot. A fatal error is reported even if it happened
      // before the first reading.
      const bool is_first_fatal = !track.last && kind.starts_with("fatal");
      // This one is a difference of counters, and falls when the card claims an error after all.
      const bool is_claimed = kind == fatal_below_root_port && *count < track.last;
      CounterTrack::Rise rise = follow_counter(track, *count);
      if (is_first_fatal) rise.amount = *count;
      if (is_claimed) rise.amount = 0;
      track.add(rise);
      track.forget_before(now_ - history_.retention.pcie);
    };
    for (std::size_t index = 0; index < std::min<std::size_t>(function.path.size(), 2); ++index) {
      const PcieEnd& end = function.path[index];
      follow(end, "correctable", end.errors.correctable);
      follow(end, "nonfatal", end.errors.nonfatal);
      follow(end, "fatal", end.errors.fatal);
    }
    if (!function.path.empty())
      follow(function.path.back(), fatal_below_root_port, function.unclaimed_fatal_errors());
  }

  void follow_extensions() {
    std::map<std::string, Mark> marks;
    for (const Extension& extension : *snapshot_.extensions) {
      // The marks are left alone while a status file is half written, or its age would start from
      // zero again.
      if (extension.status == ExtensionStatus::unknown) return;
      const std::string key = mark_of(extension);
      if (key.empty()) continue;
      const auto known = history_.marks.find(key);
      news_ |= known == history_.marks.end();
      marks[key] = known == history_.marks.end() ? Mark{now_} : known->second;
    }
    history_.marks = std::move(marks);
  }

  History& history_;
  const Snapshot& snapshot_;
  const HealthSettings& settings_;
  const DeviceFilter& filter_;
  const PortScope scope_;
  const Duration now_;
  std::set<std::string> present_;
  std::set<std::string> on_bus_;
  std::set<std::string> hidden_cards_;
  bool news_ = false;
};

}  // namespace

bool History::advance(const Snapshot& snapshot, const HealthSettings& settings,
                      const DeviceFilter& filter) {
  const Duration now = snapshot.taken_at.steady;
  const std::string& boot = snapshot.system.boot_id.or_empty();
  const bool is_foreign = is_of_other_machine(snapshot.system.machine);
  const bool rebooted =
      (!boot.empty() && !boot_id.empty() && boot != boot_id) || seen_at - now > longest_overtaking;
  if (is_foreign) {
    *this = {};
  } else if (rebooted) {
    begin_new_boot(*this, snapshot.taken_at);
  } else if (now < seen_at) {
    return false;
  }
  machine.learn(snapshot.system.machine);
  if (!boot.empty()) boot_id = boot;
  const bool news = Advance(*this, snapshot, settings, filter).run();
  seen_at = now;
  seen_on = snapshot.taken_at.wall;
  reading_time = {};
  for (const CollectorRun& run : snapshot.collectors)
    reading_time = std::max(reading_time, std::chrono::floor<Duration>(1s * run.seconds));
  return news || rebooted || is_foreign;
}

}  // namespace ibmedic
