#pragma once

#include "agent/ticket/ticket.h"

namespace ibmedic {

TicketFacts host_facts_for_ticket(const Report& report);
TicketFacts card_facts_for_ticket(const TicketSubject& card, const Snapshot& snapshot);
TicketPort port_for_ticket(const TicketSubject& card, const TicketedPort& port,
                           const TicketSources& sources);

}  // namespace ibmedic
