#include "agent/ticket/facts.h"

#include <fmt/core.h>

#include "agent/text/port_summary.h"
#include "agent/ticket/cable_facts.h"
#include "agent/ticket/counters.h"
#include "health/check.h"

namespace ibmedic {
namespace {

constexpr std::size_t fact_length_limit = 1024;

TicketFact ticket_fact(std::string_view key, std::string_view label,
                       const Reading<std::string>& value) {
  if (value && !value->empty()) return {key, label, printable(*value, fact_length_limit)};
  if (!value.failed()) return {key, label, failure("the node does not give it")};
  return {key, label, failure_for_ticket(value.error())};
}

// Falls back on what the history has kept of the card.
Reading<std::string> or_last_seen(const Reading<std::string>& now, const TicketSubject& card,
                                  std::string PortRecord::*field) {
  for (const TicketedPort& port : card.ports) {
    if (!now && port.record != nullptr && !(port.record->*field).empty())
      return port.record->*field;
  }
  return now;
}

std::string card_state_text(const TicketSubject& card) {
  if (card.device != nullptr && card.device->answered()) return "present";
  const std::string rest = card.ports.empty() ? "" : "; the rest is as it was last seen";
  if (card.device != nullptr) return "present, but it does not answer" + rest;
  return (card.is_gone() ? "gone" : "on the PCI bus, without an RDMA device") + rest;
}

Reading<std::string> pcie_link_text(const PciFunction* function) {
  if (function == nullptr || function->path.empty()) return {};
  const PcieEnd& end = function->path.front();
  if (!end.speed) return end.speed.error();
  if (!end.width) return end.width.error();
  std::string text = fmt::format("{:g} GT/s x{}", *end.speed, *end.width);
  if (end.max_speed && end.max_width)
    text += fmt::format(", of {:g} GT/s x{}", *end.max_speed, *end.max_width);
  return text;
}

Reading<std::string> driver_release_text(const Reading<Driver>& driver) {
  if (!driver) return driver.error();
  if (driver->loaded) return to_text(*driver->loaded);
  if (driver->loaded.failed()) return driver->loaded.error();
  return failure("no driver is loaded");
}

Reading<std::string> all_holders_text(const Snapshot& snapshot, const Device& device) {
  const Holders& holders = holders_of(snapshot, device.name);
  const std::string unseen = why_holders_are_unseen(snapshot);
  if (holders.count() == 0)
    return unseen.empty() ? Reading<std::string>("nobody") : Reading<std::string>(failure(unseen));
  Strings names;
  for (const Workload& workload : holders.named)
    names.push_back(fmt::format("{} {}", name_of(workload.kind), workload.name));
  return (holders.is_shared() ? "shared: " : "") + join(names, ", ") +
         (holders.over_limit > 0 ? fmt::format(" and {} more", holders.over_limit) : "") +
         (unseen.empty() ? "" : "; there may be more: " + unseen);
}

void add_far_end_facts(TicketFacts& facts, const FabricView* view, const Events& events,
                       const TicketSubject& card) {
  if (view != nullptr && view->peer) {
    facts.push_back(ticket_fact("peer", "Far end", view->peer->text()));
    facts.push_back(ticket_fact("peer_guid", "Its GUID", view->peer->guid));
    return;
  }
  Reading<std::string> peer =
      failure(view != nullptr && !view->survey.reason.empty() ? view->survey.reason
                                                              : "the far end has never been asked");
  for (const Event& event : events) {
    if (!event.peer.empty() && card.includes(event)) peer = event.peer;
  }
  facts.push_back(ticket_fact("peer", "Far end", peer));
}

void add_link_facts(TicketFacts& facts, const Report& report, const Device& device,
                    const Port& port) {
  const auto add_if_any = [&](std::string_view key, std::string_view label,
                              const std::string& text) {
    if (!text.empty()) facts.push_back(ticket_fact(key, label, text));
  };
  const PortSummary summary(report);
  const auto state = [&](PortState /*read*/) {
    return Reading<std::string>(summary.state_of(device, port).text);
  };
  const auto rate = [](const Rate& read) { return Reading<std::string>(to_text(read)); };
  facts.push_back(ticket_fact("state", "State", port.state.then(state)));
  facts.push_back(ticket_fact("link_layer", "Link layer", port.link_layer));
  // A port that is down shows a rate that it has not trained to.
  if (is_link_up(port)) facts.push_back(ticket_fact("rate", "Rate", port.rate.then(rate)));
  add_if_any("lid", "LID",
             port.active() && port.lid.value_or(0) > 0 ? std::to_string(*port.lid) : "");
  add_if_any("group", "Group", group_text(report, device, port));
  add_if_any("ipoib", "IPoIB", summary.ipoib_text(device, port));
}

}  // namespace

Error failure_for_ticket(const Error& error) {
  const char* advice = error.cause == Cause::denied ? "; run this as root" : "";
  return failure(printable(error.message, fact_length_limit) + advice);
}

TicketFacts host_facts_for_ticket(const Report& report) {
  const SystemFacts& system = report.snapshot.system;
  return {ticket_fact("name", "Name", report.assessment.node),
          ticket_fact("vendor", "Maker", system.vendor),
          ticket_fact("product", "Product", system.product),
          ticket_fact("serial_number", "Serial number", system.serial_number),
          ticket_fact("kernel", "Kernel", system.kernel)};
}

TicketFacts card_facts_for_ticket(const TicketSubject& card, const Snapshot& snapshot) {
  const Device none;
  const Device& device = card.device != nullptr ? *card.device : none;
  const auto from_vpd = [&](std::string VitalProductData::*field) {
    return device.vpd.then(
        [&](const VitalProductData& vpd) { return Reading<std::string>(vpd.*field); });
  };
  const PciFunction* function = card.function;
  const auto firmware = device.answered() ? device.firmware_version
                                          : or_last_seen(device.firmware_version, card,
                                                         &PortRecord::firmware_version);
  TicketFacts facts{
      ticket_fact("state", "State", card_state_text(card)),
      ticket_fact("device", "Device", card.name),
      ticket_fact("model", "Model", function != nullptr ? function->name() : model_name(device)),
      ticket_fact("product", "Product", from_vpd(&VitalProductData::product)),
      ticket_fact(
          "part_number", "Part number",
          or_last_seen(from_vpd(&VitalProductData::part_number), card, &PortRecord::part_number)),
      ticket_fact("revision", "Revision", from_vpd(&VitalProductData::revision)),
      ticket_fact("serial_number", "Serial number",
                  or_last_seen(from_vpd(&VitalProductData::serial_number), card,
                               &PortRecord::serial_number)),
      ticket_fact("pci_address", "PCI address", card.address),
      ticket_fact("pcie_link", "PCIe link", pcie_link_text(function)),
      ticket_fact("board_id", "Board id",
                  or_last_seen(device.board_id, card, &PortRecord::board_id)),
      ticket_fact("node_guid", "Node GUID",
                  or_last_seen(device.node_guid, card, &PortRecord::node_guid)),
      ticket_fact("firmware_version", "Firmware", firmware),
      ticket_fact("driver", "Driver",
                  !device.driver && function != nullptr ? function->driver : device.driver),
      ticket_fact("driver_release", "Driver release", driver_release_text(snapshot.driver))};
  if (card.device != nullptr)
    facts.push_back(ticket_fact("workloads", "Held by", all_holders_text(snapshot, device)));
  return facts;
}

TicketPort port_for_ticket(const TicketSubject& card, const TicketedPort& port,
                           const TicketSources& sources) {
  const Snapshot& snapshot = sources.report.snapshot;
  TicketSubject alone = card;
  alone.ports = {port};
  alone.is_one_port = true;
  TicketPort made{printable(card.name_of_port(port))};
  const FabricView* view = nullptr;
  if (port.port != nullptr) {
    view = fabric_view_of(snapshot, *card.device, *port.port);
    add_link_facts(made.facts, sources.report, *card.device, *port.port);
    add_ticket_counters(made, port, view, sources);
  }
  const auto guid = or_last_seen(port.port != nullptr ? port.port->guid : Reading<std::string>(),
                                 alone, &PortRecord::port_guid);
  made.facts.push_back(ticket_fact("guid", "Port GUID", guid));
  if (const auto kept = sources.surveys.find(guid.or_empty());
      view == nullptr && kept != sources.surveys.end())
    view = &kept->second.view;
  add_far_end_facts(made.facts, view, sources.timeline.events, alone);
  const auto past = sources.cables.find(port.number);
  made.cable = cable_for_ticket(
      port.port != nullptr ? cable_view_of(snapshot, *card.device, *port.port) : nullptr,
      past != sources.cables.end() ? &past->second : nullptr);
  return made;
}

}  // namespace ibmedic
