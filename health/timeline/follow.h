#pragma once

#include <functional>

#include "health/incidents.h"
#include "health/timeline/look.h"
#include "model/event.h"

namespace ibmedic {

// One collection, and how much of the node it can speak for.
struct Sighting {
  const Snapshot& snapshot;
  const Assessment& assessment;
  const Incidents& incidents;
  Duration boot_grace{};
  // If it is set, only the devices that it accepts were read.
  std::function<bool(const std::string&)> device_filter;
  bool is_one_shot = false;
  // A server is running too. What it reads seldom is left to it, or its old values and fresh ones
  // would take turns.
  bool is_beside_server = false;
};

// Brings the look up to date, and returns what has happened since, oldest first.
Events follow_node(Look& look, const Sighting& sighting);

// Returns an event that happens at this snapshot, with the workloads that hold its subject.
Event event_now(const Look& look, const Snapshot& snapshot, EventKind kind,
                const std::string& subject, const std::string& message);

}  // namespace ibmedic
