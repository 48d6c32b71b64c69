#pragma once

#include "agent/ticket/ticket.h"

namespace ibmedic {

// Adds the counters of both ends of a port that is present, and notes on those that are missing.
void add_ticket_counters(TicketPort& made, const TicketedPort& port, const FabricView* view,
                         const TicketSources& sources);

}  // namespace ibmedic
