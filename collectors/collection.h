#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "collectors/workers.h"

namespace ibmedic {

struct Collector {
  using Maker = std::shared_ptr<Reader> (*)(const std::shared_ptr<Host>& host);

  std::string_view name;
  std::string_view reads;
  // A maker returns null where the system has no such thing.
  Maker on_linux;
  Maker on_windows;
};

// The collectors store their results in this order, so each may use what earlier ones have found.
std::span<const Collector> all_collectors();
Strings collector_names();

// Runs all collectors on one host, and keeps what they remember between collections.
class Collection {
 public:
  explicit Collection(std::shared_ptr<Host> host,
                      std::shared_ptr<const RdmaAccess> rdma = std::make_shared<RdmaAccess>());

  // Calls must not overlap. It returns by the deadline, even if a read hangs.
  Snapshot collect(std::shared_ptr<const CollectorSettings> settings, Deadline deadline,
                   bool fresh);
  // Shows what the collection in progress has read by now, and leaves it as it is. It cannot end
  // before `use` has returned. Gives false if none is reading. Any thread may call it.
  bool glance(const std::function<void(Snapshot)>& use);

 private:
  struct Plan {
    Instant now;
    Deadline began;
    Reader::Parts readers;
    std::vector<std::string_view> names;
  };

  Snapshot assemble(const Plan& plan, const Workers::Runs& runs, bool is_glance) const;
  void show_to_glances(const Plan* plan);

  std::shared_ptr<Host> host_;
  std::shared_ptr<const RdmaAccess> rdma_;
  bool is_windows_;
  Reader::Parts readers_;  // in the order of all_collectors(); null where this system has none
  Workers workers_;
  std::mutex glancing_;
  std::atomic<const Plan*> reading_ = nullptr;
};

}  // namespace ibmedic
