#pragma once

#include <memory>
#include <random>

#include "collectors/fabric/plane_port.h"
#include "collectors/fabric/store.h"
#include "collectors/reader.h"

namespace ibmedic {

// Decides when each port is surveyed, and does it on a thread of its own, so that no lost MAD and
// no hung card holds up a collection or another port.
class FabricPoller {
 public:
  struct Target {
    std::string subject;
    std::string device;
    unsigned number = 0;
    std::string guid;
    unsigned pkey_index = 0;
    unsigned lid = 0;  // 0 unless the port is active
    bool is_virtual = false;
    // The port's state, LIDs and rate as text. When it changes, the port is surveyed again.
    std::string link_fingerprint;
    std::uint64_t registration = 0;
    bool is_up = false;
    double gbps = 0;  // 0 unless the link is up
    std::optional<std::uint64_t> downs;
    std::optional<Plane> plane;  // set for a multi-plane card
  };

  explicit FabricPoller(std::shared_ptr<Host> host);

  // Starts the surveys that are due, and returns what is known.
  Fabric follow(const std::vector<Target>& targets, const Round& round, const std::string& boot_id);

 private:
  struct Slot;
  struct Shared;
  struct Job;

  Slot& slot_for(const Target& target, const Round& round, const std::string& boot_id);
  bool begins_round(const Round& round, Duration since);

  // This is shared with the survey threads, since one that is stuck can outlive the poller.
  std::shared_ptr<Shared> shared_;
  std::optional<StoredSurveys> stored_;
  std::optional<Duration> last_round_;
  double jitter_ = 1;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace ibmedic
