#pragma once

#include "cli/fleet/hosts.h"
#include "cli/fleet/member.h"

namespace ibmedic::fleet {

struct TimelineQuery {
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  std::string workload;
};

// Asks all hosts at once, and gives a member for each, in their order. One that has not answered by
// the deadline is unknown.
Members ask(const Hosts& hosts, const ExporterAccess& access, Duration deadline,
            const std::optional<TimelineQuery>& timeline);

// Labels each member with its host, or with its own name if the host is only an address.
void assign_labels(const Hosts& hosts, Members& members);

}  // namespace ibmedic::fleet
