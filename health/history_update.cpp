// Updates the history from a snapshot: which ports and cards there are, and which have gone.
#include <set>

#include "health/history.h"
#include "health/history_step.h"
#include "health/port_scope.h"
#include "health/port_tracks.h"
#include "model/moment.h"

namespace ibmedic {
namespace {

// Two processes can save their snapshots in the opposite order to that in which they took them. A
// clock that goes back by more than this means a reboot.
constexpr Duration longest_overtaking = 2min;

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
        now_(snapshot.taken_at.steady),
        step_{history, snapshot, now_} {}

  bool run() {
    const Thresholds& limits = settings_.thresholds;
    Retention& kept = history_.retention;
    step_.set(kept.downs, std::max(kept.downs, limits.flap_window + limits.flap_clear_after));
    step_.set(kept.errors, std::max(kept.errors, limits.error_window));
    step_.set(kept.pcie, std::max(kept.pcie, limits.pcie_window));
    kept.symbol_errors =
        std::max({kept.symbol_errors, limits.short_errors.window, limits.long_errors.window});

    for (const PciFunction& function : snapshot_.pci.or_empty()) {
      on_bus_.insert(function.address);
      if (function.filtered_out) hidden_cards_.insert(function.address);
    }
    for (const Device& device : snapshot_.devices.or_empty()) present_.insert(identity_of(device));
    forget_management_devices();
    for (const auto& [identity, record] : history_.ports) {
      if (!present_.contains(record.card)) absent_ports_.push_back(identity);
    }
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
    return step_.has_news;
  }

 private:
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
    step_.has_news |= std::erase_if(history_.ports, [&](const auto& entry) {
                        return devices.contains({entry.second.device, entry.second.card});
                      }) > 0;
  }

  // A new port replaces the record of one that is gone: that of the same card if it has moved to
  // another slot, or else of the same model, as when a VM has moved to another host. The old
  // address is then not reported as missing.
  void forget_predecessor(const Device& device, unsigned number) {
    auto chosen = history_.ports.end();
    for (const std::string& identity : absent_ports_) {
      const auto each = history_.ports.find(identity);
      if (each == history_.ports.end()) continue;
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
    const auto known = history_.ports.find(identity);
    const bool is_new = known == history_.ports.end();
    if (is_new) forget_predecessor(device, number);
    PortRecord& record = is_new ? history_.ports[identity] : known->second;
    if (device.node_guid && !record.node_guid.empty() && *device.node_guid != record.node_guid)
      record = {};
    step_.set(record.device, device.name);
    record.card = identity_of(device);
    record.number = number;
    if (device.node_guid) step_.set(record.node_guid, *device.node_guid);
    if (device.board_id) record.board_id = *device.board_id;
    if (device.firmware_version) step_.set(record.firmware_version, *device.firmware_version);
    if (device.vpd) {
      step_.set(record.part_number, device.vpd->part_number);
      step_.set(record.serial_number, device.vpd->serial_number);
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
    if (reloaded) take_back_unload(step_, record);
    record.reload_pending |= reloaded;
    record.gone_since.reset();
    record.registration = device.registration;

    const bool up = is_link_up(port);
    const LinkChange change{
        .was_down = record.up == false, .fell = record.up == true && !up, .reloaded = reloaded};
    if (change.fell && !reloaded) count_fall(step_, record);
    step_.set(record.up, std::optional(up));
    if (up) record.up_at = now_;
    // A port that was switched to a link layer that is not judged keeps the layer it had before,
    // which is the evidence for wrong_link_layer.
    const Expectations& expect = settings_.expect;
    const PortGroup* group = group_of(expect, device, port);
    const bool keeps_layer = names_layer(expect, group, *port.link_layer) || record.up_as.empty() ||
                             !names_layer(expect, group, record.up_as);
    if (up && keeps_layer) {
      if (record.up_as != *port.link_layer) record.best_gbps = 0;
      step_.set(record.up_as, *port.link_layer);
      record.up_since_boot = true;
      if (port.rate) step_.set(record.best_gbps, std::max(record.best_gbps, port.rate->gbps));
    }
    if (port.active()) step_.set(record.retired, false);
    if (record.best_gbps > record.accepted_gbps) record.accepted_gbps = 0;
    if (!scope_.judges(device, port)) return;
    follow_tracks(step_, record, device, port, change);
  }

  void note_the_gone() {
    for (auto& [identity, record] : history_.ports) {
      // A device that hangs before it has told its address is known by its name alone.
      if (present_.contains(record.card) || present_.contains(record.device) || is_hidden(record))
        continue;
      take_back_unload(step_, record);
      step_.set(record.up, std::optional<bool>());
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
    std::string name;
    const auto follow = [&](const PcieEnd& end, std::string_view kind,
                            const Reading<std::uint64_t>& count) {
      if (!count) return;
      name.assign(end.address).append(" ").append(kind);
      CounterTrack& track = history_.cards[function.address].pcie_errors[name];
      // The counters start at zero with each boot. A fatal error is reported even if it happened
      // before the first reading.
      const bool is_first_fatal = !track.last && kind.starts_with("fatal");
      // This one is a difference of counters, and falls when the card claims an error after all.
      const bool is_claimed = kind == fatal_below_root_port && *count < track.last;
      CounterTrack::Rise rise = step_.follow_counter(track, *count);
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
      step_.has_news |= known == history_.marks.end();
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
  HistoryStep step_;
  std::set<std::string> present_;
  Strings absent_ports_;  // those of the history whose card is not present
  std::set<std::string> on_bus_;
  std::set<std::string> hidden_cards_;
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
