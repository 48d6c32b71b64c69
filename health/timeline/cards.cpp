// The events of each card and its ports.
#include <fmt/core.h>

#include <set>

#include "health/checks/cable_words.h"
#include "health/timeline/step.h"

namespace ibmedic {
namespace {

// How long a link may take to train after its device has been registered again.
constexpr Duration training_after_reload = 1min;

struct TransportCounter {
  std::string_view name;
  bool ends_connection;
};
// The errors that an ordinary job's end raises, such as flushed completions, are left out.
constexpr TransportCounter transport_counters[] = {
    {"req_transport_retries_exceeded", true},
    {"req_rnr_retries_exceeded", true},
    {"req_remote_access_errors", true},
    {"req_remote_invalid_request", true},
    {"local_ack_timeout_err", false},
    {"packet_seq_err", false},
    {"implied_nak_seq_err", false},
    {"rx_icrc_encapsulated", false},
    // The same, as mlx4, rxe and bnxt_re name them.
    {"sq_num_tree", true},
    {"sq_num_rree", true},
    {"retry_exceeded_err", true},
    {"retry_rnr_exceeded_err", true},
    {"max_retry_exceeded", true},
};
// A busy port can lose a packet at every look. After this many events in a row, errors that end no
// connection are summed up over the period, so that not every scrape has to write.
constexpr int error_streak_limit = 5;
constexpr Duration error_period = 10min;

class PortFollower {
 public:
  PortFollower(LookStep& step, const Device& device, const Port& port,
               const IpoibInterface* interface, PortLook& known)
      : step_(step),
        device_(device),
        port_(port),
        interface_(interface),
        known_(known),
        now_(step.now.steady) {}

  void run() {
    follow_link();
    if (!step_.sighting.is_beside_server) {
      follow_peer();
      follow_modules();
      follow_rate();
    }
    follow_errors();
  }

 private:
  const Peer* peer_seen() const {
    const FabricView* view = fabric_view_of(step_.snapshot, device_, port_);
    return view != nullptr && view->peer ? &*view->peer : nullptr;
  }
  // If the cable has been moved, the link went down at the old far end and came up at the new one.
  std::string peer_of(EventKind kind) const {
    const Peer* seen = peer_seen();
    const bool is_old = kind == EventKind::link_down && !known_.peer.empty();
    return seen == nullptr || is_old ? known_.peer : seen->text();
  }

  Event& add(EventKind kind, const LastSeen& seen, const std::string& what) {
    const std::string subject = subject_of(device_, port_);
    const std::string peer = kind == EventKind::peer_changed ? "" : peer_of(kind);
    // Until a survey has confirmed the far end, the cable may have been moved.
    const char* word = kind == EventKind::link_down || peer_seen() != nullptr ? "to" : "last at";
    const std::string where = peer.empty() ? "" : fmt::format(" ({} {})", word, peer);
    Event& event =
        step_.add_since(seen, kind, subject, fmt::format("{}{} {}.", subject, where, what));
    event.peer = printable(peer_of(kind), Event::message_limit);
    return event;
  }

  void add_falls(std::uint64_t count, const char* remark = "") {
    if (count == 0) return;
    const std::string times = count > 1 ? " " + count_of(count, "time") : "";
    Event& event = add(EventKind::link_down, known_.link_seen, "went down" + times + remark);
    event.count = count;
    known_.fell_at = now_;
    // The kernel's line names the card and not the port.
    const auto pulled = step_.unplugged_at.find(identity_of(device_));
    if (count == 1 && pulled != step_.unplugged_at.end() && device_.ports->size() == 1 &&
        known_.is_up == true && pulled->second >= known_.link_seen.steady) {
      step_.set_time(event, pulled->second);
      known_.link_seen = {pulled->second};
    }
  }

  void add_rises(std::uint64_t count, bool is_up) {
    if (count == 0) return;
    const std::string times = count > 1 ? " " + count_of(count, "time") : "";
    const std::string rate = is_up && port_.rate ? " at " + to_text(*port_.rate) : "";
    add(EventKind::link_up, known_.link_seen, "came up" + times + rate).count = count;
  }

  // Returns the falls that link_downed shows and that no event has told yet.
  std::uint64_t falls_by_counter(bool is_up) {
    const auto value = link_downed_of(port_);
    if (!value) return 0;
    const std::string source =
        std::string(name_of(port_.counter_source)) + (port_.wide_errors ? " wide" : "");
    const bool is_comparable = known_.link_downed && known_.counter_source == source;
    const std::uint64_t rise = is_comparable ? rise_between(*known_.link_downed, *value, false) : 0;
    const std::uint64_t told = std::min(rise, known_.uncounted_falls);
    known_.uncounted_falls = is_up ? 0 : known_.uncounted_falls - told;
    known_.link_downed = value;
    known_.counter_source = source;
    return rise - told;
  }

  // A carrier says only how often a link bounced that was up at both looks.
  std::uint64_t falls_by_carrier(bool is_up) {
    if (!step_.snapshot.ipoib && is_up) return 0;
    const auto before = std::exchange(known_.carrier_changes, std::nullopt);
    if (interface_ == nullptr || !is_up || !interface_->up().is(true) ||
        counts_its_downs(step_.snapshot, device_, port_))
      return 0;
    known_.carrier_changes = *interface_->carrier_changes;
    return before && *known_.carrier_changes > *before
               ? rise_between(*before, *known_.carrier_changes, false) / 2
               : 0;
  }

  // A link that is still coming up after a reboot or a reload has not gone down, unless it stays
  // so.
  bool is_coming_back(bool is_up) {
    if (!known_.due_back_at) return false;
    if (!is_up && known_.is_up == true && now_ < *known_.due_back_at) return true;
    known_.due_back_at.reset();
    if (is_up || known_.is_up != true) return false;
    add_falls(1, " with a reboot or a driver reload, and has not come back");
    known_.is_up = false;
    return false;
  }

  void follow_link() {
    if (!port_.state || !port_.link_layer) return;
    const bool is_up = is_link_up(port_);
    if (is_coming_back(is_up)) return;
    const bool fell = known_.is_up == true && !is_up;
    std::uint64_t falls = std::max(falls_by_counter(is_up), falls_by_carrier(is_up));
    if (fell && falls == 0) {
      falls = 1;
      if (known_.link_downed) ++known_.uncounted_falls;
    }
    if (known_.is_up) {
      const std::uint64_t rises = falls + (is_up ? 1 : 0) - (*known_.is_up ? 1 : 0);
      // The last event gives the state in which the link is now.
      if (!is_up) add_rises(rises, false);
      add_falls(falls);
      if (is_up) add_rises(rises, true);
    }
    known_.is_up = is_up;
    // While the counter cannot be read, a bounce may have gone unseen.
    if (!known_.link_downed || link_downed_of(port_)) known_.link_seen = {now_};
  }

  // A link that is down shows a rate that means nothing.
  void follow_rate() {
    if (!is_link_up(port_) || !port_.rate) return;
    const std::string rate = to_text(*port_.rate);
    if (!known_.rate.empty() && known_.rate != rate) {
      add(EventKind::rate_changed, known_.rate_seen,
          fmt::format("changed from {} to {}", known_.rate, rate));
    }
    known_.rate = rate;
    known_.rate_seen = {now_};
  }

  void follow_peer() {
    const Peer* peer = peer_seen();
    if (peer == nullptr) return;
    const std::string id = fmt::format("{}/{}", peer->guid, peer->port);
    const bool has_changed = !known_.peer_id.empty() && known_.peer_id != id;
    if (has_changed) {
      const bool is_namesake = known_.peer == peer->text();
      add(EventKind::peer_changed, known_.peer_seen,
          fmt::format("moved from {} to {}{}", known_.peer, peer->text(),
                      is_namesake ? ", on another device of that name, " + peer->guid : ""));
    }
    // The far end is remembered while it cannot be asked, and that confirms nothing.
    const Survey& survey = fabric_view_of(step_.snapshot, device_, port_)->survey;
    if (known_.peer_id != id) known_.peer_seen = {now_};
    if (survey.peer_link)
      known_.peer_seen = {std::max(known_.peer_seen.steady, survey.taken_at.steady)};
    if (known_.peer_id != id || !peer->name.empty()) known_.peer = peer->text();
    known_.peer_id = id;
  }

  // A cable with fixed plugs has one serial number at both ends, and its change is told once.
  void follow_modules() {
    const CableView* cable = cable_view_of(step_.snapshot, device_, port_);
    if (cable == nullptr) return;
    Strings changes;
    std::optional<Duration> read_at;
    for (const LinkEnd end : every(LinkEnd())) {
      const std::string serial = cable->at(end).serial_number();
      if (serial.empty()) continue;
      read_at = cable->at(end).read_at.steady;
      const bool is_known = std::any_of(known_.serial_numbers.begin(), known_.serial_numbers.end(),
                                        [&](const auto& entry) { return entry.second == serial; });
      const std::string before =
          std::exchange(known_.serial_numbers[std::string(name_of(end))], serial);
      if (before.empty() || is_known) continue;
      changes.push_back(fmt::format("{} ({}) in place of serial number {}",
                                    is_one_piece(*cable)    ? "another cable"
                                    : end == LinkEnd::local ? "another module at the card's end"
                                                            : "another module at the far end",
                                    cable->at(end).module->text(), before));
    }
    if (!changes.empty())
      add(EventKind::cable_changed, known_.cable_seen, "has " + join(changes, ", and "));
    if (read_at) known_.cable_seen = {std::max(known_.cable_seen.steady, *read_at)};
  }

  bool are_errors_as_known() const {
    for (const TransportCounter& counter : transport_counters) {
      const auto value = port_.hardware_counters->find(counter.name);
      if (!value) continue;
      const auto is_same = [&](const auto& known) {
        return known.second == *value && known.first == counter.name;
      };
      if (std::ranges::none_of(known_.transport_errors, is_same)) return false;
    }
    return true;
  }

  void follow_errors() {
    if (!port_.hardware_counters) return;
    if (are_errors_as_known()) {
      known_.has_untold_errors = false;
      known_.errors_seen = {now_};
      return;
    }
    Counts values = known_.transport_errors;
    Strings rises;
    bool ends_connection = false;
    for (const TransportCounter& counter : transport_counters) {
      const auto value = port_.hardware_counters->find(counter.name);
      if (!value) continue;
      std::uint64_t& last = values.try_emplace(std::string(counter.name), *value).first->second;
      const std::uint64_t rise = rise_between(std::exchange(last, *value), *value, true);
      if (rise == 0) continue;
      rises.push_back(fmt::format("{} +{}", counter.name, rise));
      ends_connection |= counter.ends_connection;
    }
    const Duration rest = now_ - known_.errors_told_at;
    known_.has_untold_errors = !rises.empty() && !ends_connection && rest < error_period &&
                               known_.error_streak >= error_streak_limit;
    if (known_.has_untold_errors) return;
    if (!rises.empty()) {
      add(EventKind::transport_errors, known_.errors_seen,
          "counted transport errors: " + join(rises, ", "));
      known_.error_streak =
          rest < 2 * error_period ? std::min(known_.error_streak + 1, error_streak_limit) : 1;
      known_.errors_told_at = now_;
    }
    known_.transport_errors = std::move(values);
    known_.errors_seen = {now_};
  }

  LookStep& step_;
  const Device& device_;
  const Port& port_;
  const IpoibInterface* interface_;
  PortLook& known_;
  const Duration now_;
};

void identify_card(LookStep& step, const Device& device, CardLook& card) {
  if (device.node_guid && !card.node_guid.empty() && *device.node_guid != card.node_guid)
    card.ports.clear();
  const bool is_reloaded = card.is_gone || (card.registration != 0 && device.registration != 0 &&
                                            card.registration != device.registration);
  for (auto& [number, port] : card.ports) {
    if (is_reloaded) restart_port(port, step.now.steady + training_after_reload);
  }
  card.name = device.name;
  if (device.node_guid) card.node_guid = *device.node_guid;
  if (device.registration != 0) card.registration = device.registration;
  card.is_gone = false;
}

void follow_firmware(LookStep& step, const Device& device, CardLook& card) {
  if (!device.firmware_version || step.sighting.is_beside_server) return;
  if (!card.firmware.empty() && card.firmware != *device.firmware_version) {
    step.add_since(card.firmware_seen, EventKind::firmware_changed, device.name,
                   fmt::format("The firmware of {} changed from {} to {}.", device.name,
                               card.firmware, *device.firmware_version));
  }
  card.firmware = *device.firmware_version;
  card.firmware_seen = {step.now.steady};
}

void note_gone_cards(LookStep& step) {
  if (!step.snapshot.devices) return;
  std::set<std::string> present;
  for (const Device& device : *step.snapshot.devices) {
    // A device that hangs before it has told its address is known by its name alone.
    present.insert(identity_of(device));
    if (!device.ports) present.insert(device.name);
  }
  const auto& filter = step.sighting.device_filter;
  for (auto& [identity, card] : step.look.cards) {
    if (present.contains(identity) || present.contains(card.name) || (filter && !filter(card.name)))
      continue;
    card.is_gone = true;
    card.workloads.clear();
  }
  // Software devices come and go without limit.
  std::erase_if(step.look.cards, [](const auto& entry) {
    return entry.second.is_gone && !is_pci_address(entry.first);
  });
}

}  // namespace

void restart_port(PortLook& port, Duration due_back_at) {
  port.link_downed.reset();
  port.uncounted_falls = 0;
  port.carrier_changes.reset();
  port.due_back_at = due_back_at;
  port.transport_errors.clear();
  port.has_untold_errors = false;
}

void follow_cards(LookStep& step) {
  const Snapshot& snapshot = step.snapshot;
  std::vector<std::pair<const Device*, CardLook*>> cards;
  std::set<const CardLook*> followed;
  for (const Device& device : snapshot.devices.or_empty()) {
    if (!device.ports || device.pci_address.failed() || device.role != DeviceRole::fabric ||
        is_lent_to_guests(snapshot, device))
      continue;
    CardLook& card = step.look.cards[identity_of(device)];
    if (!followed.insert(&card).second) continue;
    cards.emplace_back(&device, &card);
    identify_card(step, device, card);
    if (snapshot.workloads) card.workloads = workloads_on(snapshot, device.name);
  }
  note_gone_cards(step);
  follow_kernel_log(step);
  const InterfacesByPort interfaces(snapshot);
  for (const auto& [device, card] : cards) {
    follow_firmware(step, *device, *card);
    for (const Port& port : *device->ports) {
      PortLook& known = card->ports[std::to_string(port.number)];
      PortFollower(step, *device, port, parent_interface_on(interfaces, *device, port), known)
          .run();
    }
  }
}

}  // namespace ibmedic
