#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/text.h"

// How a subnet should be cabled. All its text is printable.
namespace ibmedic::sweep {

constexpr std::size_t plan_size_limit = std::size_t{32} << 20;
constexpr std::size_t plan_cable_limit = 200'000;

struct PlannedEnd {
  std::string name;  // a node's, or a host's
  std::string guid;
  std::string device;  // with a host's name: which of its adapters
  unsigned port = 0;   // 0 stands for an adapter's only port

  std::string node_words() const;  // "gpu017 mlx5_0"
  std::string words() const;       // "leaf07 port 12"
};

struct PlannedCable {
  PlannedEnd one;
  PlannedEnd other;
  double gbps = 0;       // 0 if the plan does not say
  std::size_t line = 0;  // 0 in JSON
};

struct CablePlan {
  std::string file = "the plan";
  // A person wrote it. Any other plan is a record of the subnet, faults included.
  bool is_typed = false;
  std::vector<PlannedCable> cables;  // each once
  Strings notes;

  std::string place_of(const PlannedCable& cable) const;  // "plan.csv line 7"
};

// Takes the output of ibnetdiscover, a CSV of cables, or the JSON of a sweep.
Result<CablePlan> parse_plan(std::string_view bytes);

// The error counters in the JSON of an earlier sweep, by the node's GUID and the port.
using Baseline = std::map<std::pair<std::string, unsigned>, Counts>;
Result<Baseline> parse_baseline(std::string_view bytes);

}  // namespace ibmedic::sweep
