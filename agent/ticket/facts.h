#pragma once

#include "agent/ticket/ticket.h"

namespace ibmedic {

// Makes the error of a failed read printable, and says what to do about a missing permission.
Error failure_for_ticket(const Error& error);

TicketFacts host_facts_for_ticket(const Report& report);
TicketFacts card_facts_for_ticket(const TicketSubject& card, const Snapshot& snapshot);
TicketPort port_for_ticket(const TicketSubject& card, const TicketedPort& port,
                           const TicketSources& sources);

}  // namespace ibmedic
