#pragma once

#include <memory>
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

// In the order in which they are stored: a collector may look at what those before it found.
std::span<const Collector> all_collectors();
Strings collector_names();

// All collectors on one host, and what they remember between collections.
class Collection {
 public:
  explicit Collection(std::shared_ptr<Host> host,
                      std::shared_ptr<const RdmaAccess> rdma = std::make_shared<RdmaAccess>());

  // One call at a time. It returns by the deadline, whatever hangs.
  Snapshot collect(std::shared_ptr<const CollectorSettings> settings, Deadline deadline,
                   bool fresh);
  void hurry(Deadline deadline) { workers_.hurry(deadline); }

 private:
  std::shared_ptr<Host> host_;
  std::shared_ptr<const RdmaAccess> rdma_;
  bool is_windows_;
  Reader::Parts readers_;  // one for each of all_collectors(), or null
  Workers workers_;
};

}  // namespace ibmedic
