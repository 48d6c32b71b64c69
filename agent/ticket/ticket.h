#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/report.h"
#include "agent/ticket/card_log.h"
#include "agent/ticket/subject.h"
#include "collectors/fabric/store.h"
#include "collectors/phy/record.h"

// What a vendor or a technician needs to know of one card. All its text is printable.
namespace ibmedic {

struct TicketFact {
  std::string_view key;  // in JSON
  std::string_view label;
  Result<std::string> value;  // An error says why it is unknown, in words for the reader.
};
using TicketFacts = std::vector<TicketFact>;

struct TicketCounter {
  std::string name;
  std::uint64_t value = 0;
  bool is_saturated = false;
  // It is unset for a counter that the history does not follow, or has read only once.
  std::optional<std::uint64_t> rise;
  std::optional<WallTime> rising_since;
};
using TicketCounters = std::vector<TicketCounter>;

struct TicketCableEnd {
  LinkEnd end = LinkEnd::local;
  TicketFacts facts;
  Strings days;  // a line for each of the last days
};

struct TicketPort {
  std::string subject;
  TicketFacts facts;
  TicketCounters counters;
  TicketCounters peer_counters;
  Strings notes;
  std::vector<TicketCableEnd> cable;
};

struct Ticket {
  std::string subject;
  WallTime made_at{};
  TicketFacts host;
  TicketFacts card;
  std::vector<TicketPort> ports;
  std::vector<Finding> findings;
  Events events;
  Result<std::vector<CardLogLine>> kernel_lines;
  Strings notes;
};

struct TicketSources {
  const Report& report;
  const History& history;
  Timeline timeline;
  // These still know the far end of a card that is gone.
  StoredSurveys surveys;
  Result<std::vector<CardLogLine>> kernel_lines;
  std::map<unsigned, CableRecord> cables;  // by the port's number
};

Ticket make_ticket(const TicketSubject& subject, const TicketSources& sources);

}  // namespace ibmedic
