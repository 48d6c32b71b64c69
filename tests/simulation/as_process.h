#pragma once

#include "simulation/process.h"
#include "simulation/world.h"

namespace ibmedic::simulation {

// Runs one process of the product to its end or its kill.
template <class Work>
void World::as_process(Node& node, const char* name, Work work) {
  trace(node, name);
  ++depth_;
  try {
    Process process(*this, node);
    work(process);
  } catch (const Killed&) {
    trace(node, "killed");
    count("kills");
    was_request_cut_ = true;
  }
  --depth_;
  check_marks();
}

}  // namespace ibmedic::simulation
