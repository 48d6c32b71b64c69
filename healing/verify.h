#pragma once

#include <optional>
#include <string>

#include "healing/journal.h"
#include "model/snapshot.h"

namespace ibmedic {

struct Observation {
  Snapshot snapshot;
  Assessment assessment;
};

// By identity, since a driver reload can change every name.
Strings active_ports(const Snapshot& snapshot);
std::string driver_text(const Snapshot& snapshot);

// Why the attempt cannot be called a success yet, or nothing once it can.
std::optional<std::string> still_wrong(const JournalEntry& attempt, const Observation& now);

}  // namespace ibmedic
