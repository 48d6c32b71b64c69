#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cluster/settings.h"
#include "cluster/slurm/node.h"

namespace ibmedic {

// Runs "scontrol" or "sinfo", with SLURM_TIME_FORMAT=%s, and returns what it printed.
using SlurmTransport =
    std::function<Result<std::string>(std::string_view program, const Strings& arguments)>;
// Runs cluster.slurm.scontrol, and the sinfo beside it.
SlurmTransport slurm_programs(const SlurmSettings& settings);

struct SlurmReservations {
  bool has_pause = false;
  std::optional<WallTime> now;  // on slurmctld's clock
};

// The requests that ibmedic makes of Slurm.
class Scontrol {
 public:
  Scontrol(std::string node_name, SlurmTransport transport)
      : node_name_(std::move(node_name)), transport_(std::move(transport)) {}

  Result<std::string> run(const Strings& arguments) const;

  // Fetches one record where it can.
  Result<SlurmNode> own_node() const;
  // These two fetch the record of every node, even if scontrol prints only one.
  Result<SlurmNode> own_node_in_full() const;
  Result<std::vector<SlurmNode>> all_nodes() const;

  Result<SlurmReservations> reservations() const;
  // slurmctld makes all the changes at once.
  Outcome update(const Strings& changes) const;

 private:
  std::string node_name_;
  SlurmTransport transport_;
};

}  // namespace ibmedic
