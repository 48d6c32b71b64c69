#pragma once

#include <optional>

#include "collectors/reader.h"
#include "collectors/workloads/open_nodes.h"

namespace ibmedic {

// Keeps up with the processes that have a verbs node open, where netlink does not name them. A walk
// over all processes costs many scrapes, so it follows signs of change. The more processes a node
// has, the rarer its walks are, and so their cost over time does not grow with that number.
class DescriptorSearch {
 public:
  // `sign` is a number that changes whenever a node is opened or closed, if the kernel gives one.
  // Returns whether it has looked at any process.
  bool update(Host& host, const Round& round, std::optional<std::uint64_t> sign);
  // For a time in which there is nothing to search for. The next update starts over.
  void pause();

  const std::vector<OpenNode>& open() const { return open_; }
  // Why there may be more. It is empty if there are none.
  std::string lacking() const;

 private:
  bool drop_closed(Host& host);
  bool may_spend(Duration now, Duration rest_per_process);
  void walk(Host& host, Duration now);
  std::vector<ProcessId> list_newcomers(Host& host, Duration now);
  void look_at(Host& host, const std::vector<ProcessId>& processes);

  std::vector<OpenNode> open_;
  std::string lacking_;
  std::vector<ProcessId> processes_;
  bool sees_processes_ = false;

  std::optional<std::uint64_t> sign_;
  Result<FileStatus> listed_status_;
  bool wants_walk_ = false;
  std::optional<Duration> walked_at_;
  Duration spent_until_{};

  // A process opens its devices some time after it starts, so the newest are looked at again.
  std::vector<ProcessId> newest_;
  Duration newest_since_{};
  Duration newest_due_{};
};

}  // namespace ibmedic
