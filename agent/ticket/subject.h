#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "health/history.h"
#include "model/event.h"

namespace ibmedic {

// One port of a card, as it is and as it was last seen. Either may be null.
struct TicketedPort {
  unsigned number = 0;
  const Port* port = nullptr;
  const PortRecord* record = nullptr;
  Strings interfaces;
};

// The card that a ticket is about. It points into a snapshot and a history.
struct TicketSubject {
  std::string name;  // empty for a card that has never had a device
  std::string identity;
  std::string address;
  const Device* device = nullptr;
  const PciFunction* function = nullptr;
  std::vector<TicketedPort> ports;
  bool is_one_port = false;

  bool is_gone() const { return device == nullptr && function == nullptr; }
  std::string name_of_port(const TicketedPort& port) const;
  std::string text() const;
  // Whether a finding's subject is this card, or one of the chosen ports or their interfaces.
  bool includes(const std::string& subject) const;
  // An event knows its card, so it is found after the device has been renamed.
  bool includes(const Event& event) const;
};

// Takes a port, a device, a PCI address or an IPoIB interface, of a card that may be gone. The
// error is printable, and lists the subjects that there are, with a line for each card.
Result<TicketSubject> find_ticket_subject(std::string_view typed, const Snapshot& snapshot,
                                          const History& history);

}  // namespace ibmedic
