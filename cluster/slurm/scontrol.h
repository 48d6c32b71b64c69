#pragma once

#include <vector>

#include "cluster/settings.h"

namespace ibmedic {

// The reason of a drain starts with one of these if ibmedic made it. Any other is an
// administrator's.
namespace slurm_reason {
constexpr std::string_view own = "ibmedic ";
constexpr std::string_view fault = "ibmedic fault: ";
constexpr std::string_view repair = "ibmedic repair: ";
constexpr std::string_view failed = "ibmedic failed: ";
}  // namespace slurm_reason

struct SlurmNode {
  std::string name;
  std::string state;   // such as "IDLE+DRAIN"
  std::string reason;  // without the user and the time that Slurm appends
  std::string comment;
  bool has_jobs = true;

  bool has_foreign_reason() const {
    return !reason.empty() && !reason.starts_with(slurm_reason::own);
  }
};
std::vector<SlurmNode> parse_slurm_nodes(std::string_view text);

class Scontrol {
 public:
  explicit Scontrol(ClusterSettings settings) : settings_(std::move(settings)) {}

  Result<std::string> run(const Strings& arguments) const;
  Result<SlurmNode> own_node() const;
  Result<std::vector<SlurmNode>> all_nodes() const;

  // drain() and resume() first read the node again, and leave it alone if someone else has given it
  // a reason in the meantime.
  Outcome drain(const std::string& reason) const;
  Outcome resume() const;
  Outcome set_comment(const std::string& comment) const;

 private:
  Outcome update(const Strings& changes) const;

  ClusterSettings settings_;
};

}  // namespace ibmedic
