#include "agent/ticket/subject.h"

#include <fmt/core.h>

#include "health/check.h"

namespace ibmedic {
namespace {

using TicketSubjects = std::vector<TicketSubject>;

TicketSubject card_of_device(const Snapshot& snapshot, const Device& device) {
  TicketSubject card{device.name, identity_of(device), device.pci_address.or_empty(), &device};
  for (const Port& port : device.ports.or_empty()) {
    TicketedPort& chosen = card.ports.emplace_back(TicketedPort{port.number, &port});
    for (const IpoibInterface& interface : snapshot.ipoib.or_empty()) {
      if (interface.device == device.name && interface.port == port.number)
        chosen.interfaces.push_back(interface.name);
    }
  }
  return card;
}

void add_remembered_port(TicketSubjects& cards, const PortRecord& record) {
  // A device that hangs before it has told its address is known by its name alone.
  auto card = std::find_if(cards.begin(), cards.end(), [&](const TicketSubject& each) {
    return each.identity == record.card ||
           (each.device != nullptr && each.device->stuck_for && each.identity == record.device);
  });
  if (card == cards.end()) card = cards.insert(card, {record.device, record.card});
  card->identity = record.card;
  if (is_pci_address(record.card)) card->address = record.card;
  auto port = std::find_if(card->ports.begin(), card->ports.end(),
                           [&](const TicketedPort& each) { return each.number == record.number; });
  if (port == card->ports.end()) port = card->ports.insert(port, TicketedPort{record.number});
  port->record = &record;
}

// Present devices come first, since a card that is gone may have left its name to another.
TicketSubjects known_cards(const Snapshot& snapshot, const History& history) {
  TicketSubjects cards;
  for (const Device& device : snapshot.devices.or_empty())
    cards.push_back(card_of_device(snapshot, device));
  for (const auto& [identity, record] : history.ports) {
    // A record that is not marked as gone may be of a device that a filter hides.
    const auto is_its_device = [&card = record.card, &name = record.device](const auto& each) {
      return each.device != nullptr && (each.identity == card || each.name == name);
    };
    if (record.gone_since || std::any_of(cards.begin(), cards.end(), is_its_device))
      add_remembered_port(cards, record);
  }
  for (const PciFunction& function : snapshot.pci.or_empty()) {
    bool is_known = function.filtered_out;
    for (TicketSubject& card : cards) {
      if (card.address != function.address) continue;
      card.function = &function;
      is_known = true;
    }
    if (!is_known) cards.push_back({"", function.address, function.address, nullptr, &function});
  }
  for (const PciFunction& function : snapshot.cards_without_rdma) {
    const auto card = std::find_if(cards.begin(), cards.end(), [&](const TicketSubject& each) {
      return each.address == function.address;
    });
    if (card != cards.end()) card->function = &function;
  }
  return cards;
}

std::optional<TicketSubject> card_called(const TicketSubjects& cards,
                                         const std::function<bool(const std::string&)>& is_meant) {
  for (TicketSubject card : cards) {
    if (is_meant(card.name) || is_meant(card.address)) return card;
    for (const TicketedPort& port : std::vector(card.ports)) {
      if (!is_meant(card.name_of_port(port)) &&
          std::none_of(port.interfaces.begin(), port.interfaces.end(), is_meant))
        continue;
      card.ports = {port};
      card.is_one_port = true;
      return card;
    }
  }
  return std::nullopt;
}

std::string list_of_cards(const TicketSubjects& cards) {
  std::string text;
  for (const TicketSubject& card : cards) {
    Strings names;
    for (const TicketedPort& port : card.ports) names.push_back(card.name_of_port(port));
    names.insert(names.end(), {card.name, card.address, card.is_gone() ? "(gone)" : ""});
    std::erase(names, "");
    text += "\n  " + printable(join(names, "  "), 1024);
  }
  return text;
}

}  // namespace

std::string TicketSubject::name_of_port(const TicketedPort& port) const {
  return fmt::format("{}:{}", name, port.number);
}

std::string TicketSubject::text() const {
  if (is_one_port) return name_of_port(ports.front());
  return name.empty() ? address : name;
}

bool TicketSubject::includes(const std::string& subject) const {
  if (subject.empty()) return false;
  return subject == name || subject == identity || subject == address ||
         std::any_of(ports.begin(), ports.end(), [&](const TicketedPort& port) {
           return subject == name_of_port(port) || contains(port.interfaces, subject);
         });
}

bool TicketSubject::includes(const Event& event) const {
  if (event.card.empty()) return includes(event.subject);
  if (event.card != identity && event.card != address) return false;
  const bool is_of_port = has_text(event.subject, ":") && !is_pci_address(event.subject);
  return !is_one_port || !is_of_port ||
         event.subject.ends_with(fmt::format(":{}", ports.front().number));
}

Result<TicketSubject> find_ticket_subject(std::string_view typed, const Snapshot& snapshot,
                                          const History& history) {
  const TicketSubjects cards = known_cards(snapshot, history);
  // Other tools write a port as mlx5_0/1, and an address without its domain.
  std::string plain = to_lower(trim(typed));
  std::replace(plain.begin(), plain.end(), '/', ':');
  const auto is_exactly = [&](const std::string& name) { return name == typed; };
  const auto is_loosely = [&](const std::string& name) {
    return to_lower(name) == plain || name == "0000:" + plain;
  };
  if (!plain.empty()) {
    if (auto card = card_called(cards, is_exactly)) return std::move(*card);
    if (auto card = card_called(cards, is_loosely)) return std::move(*card);
  }
  std::string message = quote(typed) + " is no port or card of this node";
  if (snapshot.devices.failed())
    message += "; " + printable(why_missing(snapshot.devices.error(), "the list of devices"), 1024);
  return invalid(message +
                 (cards.empty() ? "; none was found" : "; there are" + list_of_cards(cards)));
}

}  // namespace ibmedic
