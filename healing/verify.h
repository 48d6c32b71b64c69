#pragma once

#include <optional>
#include <string>

#include "healing/journal/journal.h"
#include "healing/policy/applicability.h"
#include "host/host.h"
#include "model/snapshot.h"

namespace ibmedic {

struct Observation {
  Snapshot snapshot;
  Assessment assessment;
  NodeFacts facts;
};

std::string driver_text(const Snapshot& snapshot);

// Lists the ports, modules and mounts that the node has now, together with those that an earlier
// attempt failed to bring back.
Result<Baseline> take_baseline(Host& host, const Observation& now,
                               const std::optional<Baseline>& unmet);

// What the node had before the attempt and has lost, or nothing if all is back.
std::optional<std::string> harm_done(Host& host, const JournalEntry& attempt,
                                     const Observation& now);

// Why the attempt cannot be called a success yet, or nothing once it can.
std::optional<std::string> still_wrong(Host& host, const JournalEntry& attempt,
                                       const Observation& now);

}  // namespace ibmedic
