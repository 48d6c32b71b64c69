#pragma once

#include <string>

#include "cluster/cluster.h"
#include "host/host.h"
#include "host/state_file.h"

namespace ibmedic {

// Slurm keeps one reason for each node, and a repair overwrites it. This file holds the reason of
// the fault, so that the repair can put it back when it ends.
struct DrainMarker {
  static constexpr int format_version = 1;
  std::string reason;
};

inline void describe(Fields& fields, DrainMarker& marker) {
  fields.required("reason", marker.reason);
}

inline StateFile<DrainMarker> drain_marker_file(const ClusterSettings& settings) {
  return {slurm_marker_path(settings), {.size_limit = attribute_limit}};
}

}  // namespace ibmedic
