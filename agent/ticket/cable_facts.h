#pragma once

#include "agent/ticket/ticket.h"

namespace ibmedic {

// Takes each end as it is now, or else as it was last seen. Either source may be null.
std::vector<TicketCableEnd> cable_for_ticket(const CableView* view, const CableRecord* record);

}  // namespace ibmedic
