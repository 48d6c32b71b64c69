#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/settings.h"
#include "healing/journal/journal.h"

// From findings to what the cluster is told.
namespace ibmedic {

struct NodeCondition {
  Status status = Status::unknown;
  std::string check;    // of the worst finding
  std::string summary;  // it stays the same for as long as the findings do
  // Unset when it cannot be told, which leaves things as they are.
  std::optional<bool> keeps_jobs_off;

  bool operator==(const NodeCondition&) const = default;
};

struct ConditionHistory {
  static constexpr int format_version = 1;

  struct Link {
    std::vector<WallTime> faults;  // when each critical finding of the last day began
    bool is_faulty = false;
    bool is_held = false;
    std::uint64_t acknowledgements = 0;
  };
  std::map<std::string, Moment> first_seen;  // by check and subject
  std::map<std::string, Link> links;         // by subject
};

struct NodeView {
  const Assessment& assessment;
  const Counts& acknowledgements;  // of each port
  Moment now;
  bool is_being_repaired = false;
};

// Pure. Unset while nothing has lasted long enough to be told.
std::optional<NodeCondition> advance_condition(const ClusterSettings& settings,
                                               const NodeView& node, ConditionHistory& memory);

// The same, with the memory in the state directory, where that can be written.
std::optional<NodeCondition> follow_condition(const ClusterSettings& settings, const NodeView& node,
                                              ConditionHistory& memory);

}  // namespace ibmedic
