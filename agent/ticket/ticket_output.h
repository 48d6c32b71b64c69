#pragma once

#include <string>

#include "agent/ticket/ticket.h"
#include "base/json.h"

namespace ibmedic {

// Plain text without colours, to paste.
std::string ticket_text(const Ticket& ticket);
// What is unknown is null, and `unknown` beside it says why.
Json ticket_json(const Ticket& ticket);

}  // namespace ibmedic
