#include "health/history.h"

#include <fmt/core.h>

#include "base/stored.h"
#include "model/counters.h"

namespace ibmedic {
namespace {

void accept_port(PortRecord& record, const Port& port) {
  for (auto& [name, track] : record.tracks) track.rises.clear();
  record.retired = !port.active();
  record.best_gbps = record.accepted_gbps = is_link_up(port) && port.rate ? port.rate->gbps : 0;
  record.up_as = is_link_up(port) ? port.link_layer.or_empty() : "";
  record.accepted_saturated = saturated_counters(port);
  ++record.acknowledgements;
}

}  // namespace

const CounterTrack* PortRecord::track(std::string_view name) const {
  const auto found = tracks.find(name);
  return found == tracks.end() ? nullptr : &found->second;
}

bool History::accept(const std::string& subject, const Snapshot& snapshot) {
  Strings whole_cards;
  bool known = false;
  for (const Device& device : snapshot.devices.or_empty()) {
    const bool whole = subject == device.name || subject == identity_of(device);
    if (whole) whole_cards.push_back(identity_of(device));
    for (const Port& port : device.ports.or_empty()) {
      const auto record = ports.find(identity_of(device, port.number));
      if (record == ports.end() || (!whole && subject != subject_of(device, port))) continue;
      accept_port(record->second, port);
      known = true;
    }
  }
  for (const PciFunction& function : snapshot.pci.or_empty()) {
    if (function.address == subject) whole_cards.push_back(subject);
  }
  for (const std::string& address : whole_cards) {
    CardRecord& card = cards[address];
    card.log_accepted_until = snapshot.taken_at.steady;
    for (auto& [name, track] : card.pcie_errors) track.rises.clear();
  }
  if (known || !whole_cards.empty()) return true;

  return std::erase_if(ports, [&](const auto& entry) {
           const PortRecord& record = entry.second;
           const Strings names{record.card, record.device,
                               fmt::format("{}:{}", record.device, record.number)};
           return record.gone_since && contains(names, subject);
         }) > 0;
}

std::string mark_of(const Extension& extension) {
  const std::string name =
      fmt::format("{} {} {}", extension.type, extension.version, extension.sequence.value_or(0));
  if (extension.status == ExtensionStatus::transitioning) return name + " transitioning";
  if (extension.status != ExtensionStatus::success || !extension.code.is(reboot_needed_code))
    return {};
  return fmt::format("{} reboot {}", name,
                     extension.updated_at.or_empty().time_since_epoch().count());
}

bool is_link_up(const Port& port) {
  // On Ethernet, INIT is an interface without an address.
  return port.active() || (port.link_layer.is(infiniband_layer) &&
                           (port.state.is(PortState::init) || port.state.is(PortState::armed)));
}

std::optional<std::uint64_t> link_downed_of(const Port& port) {
  const auto standard = port.counters.or_empty().find(downs_by_counter);
  return port.counters.absent() ? port.hardware_counters.or_empty().find(downs_by_counter)
                                : standard;
}

const IpoibInterface* parent_interface_on(const InterfacesByPort& interfaces, const Device& device,
                                          const Port& port) {
  for (const IpoibInterface* interface : interfaces.on(device, port)) {
    if (!interface->parent && !interface->is_bond && interface->carrier_changes) return interface;
  }
  return nullptr;
}

bool counts_its_downs(const Snapshot& snapshot, const Device& device, const Port& port) {
  return link_downed_of(port) && !is_virtual_function(snapshot, device) &&
         !contains(saturated_counters(port), downs_by_counter);
}

Strings saturated_counters(const Port& port) {
  Strings names;
  // Every maximum is all ones in binary, which on most ports no value is.
  const auto may_be_maximum = [](const Counter& counter) {
    return counter.value > 1 && (counter.value & (counter.value + 1)) == 0;
  };
  if (std::ranges::none_of(port.counters.or_empty().values, may_be_maximum)) return names;
  for (const StandardCounter& counter : standard_counters()) {
    if (counter.is_error() && is_saturated(counter, port)) names.emplace_back(counter.file);
  }
  return names;
}

void describe(Fields& fields, CableEndRecord& record) {
  fields("serial_number", record.serial_number);
  fields("comparable_since", record.comparable_since);
}

void describe(Fields& fields, PortRecord& record) {
  fields("device", record.device);
  fields("card", record.card);
  fields("node_guid", record.node_guid);
  fields("board_id", record.board_id);
  fields("number", record.number);
  fields("port_guid", record.port_guid);
  fields("firmware_version", record.firmware_version);
  fields("part_number", record.part_number);
  fields("serial_number", record.serial_number);
  fields("up_as", record.up_as);
  fields("best_gbps", record.best_gbps);
  fields("retired", record.retired);
  fields("accepted_gbps", record.accepted_gbps);
  fields("accepted_saturated", record.accepted_saturated);
  fields("acknowledgements", record.acknowledgements);
  fields("last_down", record.last_down);
  fields("down_before", record.down_before);
  fields("cable_ends", record.cable_ends);
  fields("up_since_boot", record.up_since_boot);
  fields("up", record.up);
  fields("up_at", record.up_at);
  fields("gone_since", record.gone_since);
  fields("registration", record.registration);
  fields("reload_pending", record.reload_pending);
  fields("counter_source", record.counter_source);
  fields("peer", record.peer);
  fields("holders", record.holders);
  fields("tracks", record.tracks);
}

void describe(Fields& fields, CardRecord& record) {
  fields("pcie_errors", record.pcie_errors);
  fields("log_accepted_until", record.log_accepted_until);
}

void describe(Fields& fields, Mark& mark) {
  fields("steady", mark.steady);
  fields("before_this_boot", mark.before_this_boot);
}

void describe(Fields& fields, Retention& retention) {
  fields("downs_ms", retention.downs);
  fields("errors_ms", retention.errors);
  fields("pcie_ms", retention.pcie);
  fields("symbol_errors_ms", retention.symbol_errors);
}

void describe(Fields& fields, HistoryLoss& loss) {
  fields("noticed", loss.noticed);
  fields("is_restored", loss.is_restored);
}

void describe(Fields& fields, History& history) {
  fields("machine", history.machine);
  fields("boot_id", history.boot_id);
  fields.required("seen_at", history.seen_at);
  fields("seen_on", history.seen_on);
  fields("reading_time", history.reading_time);
  fields("retention", history.retention);
  fields("loss", history.loss);
  fields.required("ports", history.ports);
  fields("cards", history.cards);
  fields("marks", history.marks);
}

}  // namespace ibmedic
