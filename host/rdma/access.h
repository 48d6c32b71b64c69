#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "host/own_files.h"

namespace ibmedic {

// An open umad or uverbs node, or an RDMA netlink socket, makes a driver restart fail. So whoever
// opens one holds a claim meanwhile, and a repair waits for all claims and allows no new one.
class RdmaAccess {
 public:
  using Claim = std::unique_ptr<FileLock>;  // null where there is no lock to take

  explicit RdmaAccess(const std::string& state_directory = "")
      : lock_path_(state_directory.empty() ? "" : state_directory + "/rdma.lock") {}

  // Takes a shared claim. The result is absent while a repair is under way.
  Result<Claim> claim() const {
    const Error repairing{Cause::absent, "a repair is under way"};
    if (forbidden_) return repairing;
    if (lock_path_.empty()) return Claim();
    auto lock = lock_file(lock_path_, 0ms, Sharing::shared);
    if (lock) return lock;
    // If the lock file cannot be opened, this process does not share a state directory with a
    // repair, and needs no claim.
    return lock.error().cause == Cause::timed_out ? Result<Claim>(repairing) : Claim();
  }

  Result<Claim> exclude_all(Duration patience) const { return lock_file(lock_path_, patience); }

  // A hook can go on running after its pass has ended and released the lock. This refuses claims
  // meanwhile.
  void forbid(bool forbidden) { forbidden_ = forbidden; }

 private:
  std::string lock_path_;
  std::atomic<bool> forbidden_ = false;
};

}  // namespace ibmedic
