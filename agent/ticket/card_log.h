#pragma once

#include <string>
#include <vector>

#include "agent/ticket/subject.h"
#include "host/host.h"

namespace ibmedic {

struct CardLogLine {
  Duration stamp{};  // since the boot
  std::string text;  // printable
};

// All that the kernel's log still has about the card, also the lines that no check knows.
Result<std::vector<CardLogLine>> read_card_log(Host& host, const TicketSubject& card);

}  // namespace ibmedic
