#include "collectors/workloads/descriptor_search.h"

#include <iterator>

namespace ibmedic {
namespace {

// After a burst of searches that a sign has caused, the next waits this long for each process.
constexpr Duration search_rest_per_process = 50ms;
// A listing of /proc waits longer, since every process that starts or ends calls for one.
constexpr Duration listing_rest_per_process = 120ms;
constexpr int search_burst = 6;
// Where no sign would show that an old process has opened a device, a walk is due after this time
// for each process.
constexpr Duration walk_period_per_process = 600ms;
constexpr Duration shortest_walk_period = 5s;
constexpr std::size_t newest_limit = 64;
constexpr Duration newest_for = 10min;

std::string unread_processes_text(const OpenNodes& nodes) {
  if (nodes.denied == 0) return nodes.first_failure;
  return "other users' open files cannot be read; that needs root with CAP_SYS_PTRACE";
}

// Only the first PID namespace has this number, which the kernel fixes as PROC_PID_INIT_INO.
bool shows_own_namespace_only(Host& host) {
  const auto own = host.read_link("/proc/self/ns/pid");
  // Process 2 is kthreadd wherever the node's own /proc is mounted.
  return own && *own != "pid:[4026531836]" && !host.read("/proc/2/comm").is("kthreadd\n");
}

}  // namespace

bool DescriptorSearch::update(Host& host, const Round& round, std::optional<std::uint64_t> sign) {
  const Duration now = round.now.steady;
  const auto count = static_cast<Duration::rep>(processes_.size());
  const bool has_closed = drop_closed(host);
  // One holder may have replaced another without a change of the sign.
  if (std::exchange(sign_, sign) != sign || (sign && has_closed)) wants_walk_ = true;
  const Duration period = std::max(shortest_walk_period, walk_period_per_process * count);
  if (!walked_at_ || round.fresh || now - *walked_at_ >= period ||
      (wants_walk_ && may_spend(now, search_rest_per_process))) {
    walk(host, now);
    return true;
  }
  if (sign) return false;

  std::vector<ProcessId> due;
  if (host.status("/proc") != listed_status_ && may_spend(now, listing_rest_per_process))
    due = list_newcomers(host, now);
  if (!newest_.empty() && now >= newest_due_) {
    due.insert(due.end(), newest_.begin(), newest_.end());
    newest_due_ = now + std::max<Duration>(now - newest_since_, 200ms);
    if (now - newest_since_ > newest_for) newest_.clear();
  }
  if (due.empty()) return false;
  std::sort(due.begin(), due.end());
  due.erase(std::unique(due.begin(), due.end()), due.end());
  if (due.size() > read_argument_limit || !sees_processes_) {
    walk(host, now);
  } else {
    look_at(host, due);
  }
  return true;
}

void DescriptorSearch::pause() {
  open_.clear();
  wants_walk_ = true;
}

std::string DescriptorSearch::lacking() const {
  if (!lacking_.empty() || !wants_walk_) return lacking_;
  return "devices are opened and closed so often that the search of /proc has to rest";
}

// A process without privilege is denied the link, but still learns that it has gone.
bool DescriptorSearch::drop_closed(Host& host) {
  const auto is_closed = [&](const OpenNode& open) {
    const auto target = host.read_link(open.link);
    if (target.failed() || verbs_node_in(target.or_empty()) == open.node) return false;
    // It may have the node open under another number.
    if (newest_.size() < newest_limit) newest_.push_back(open.process);
    newest_due_ = {};
    return true;
  };
  return std::erase_if(open_, is_closed) > 0;
}

bool DescriptorSearch::may_spend(Duration now, Duration rest_per_process) {
  const Duration rest = rest_per_process * static_cast<Duration::rep>(processes_.size());
  if (spent_until_ - now > rest * (search_burst - 1)) return false;
  spent_until_ = std::max(spent_until_, now) + rest;
  return true;
}

void DescriptorSearch::walk(Host& host, Duration now) {
  walked_at_ = now;
  wants_walk_ = false;
  listed_status_ = host.status("/proc");
  processes_ = list_processes(host).or_empty();
  if (sign_) newest_.clear();
  auto nodes = find_open_nodes(host, {});
  open_ = nodes.or_empty().open;
  sees_processes_ = !nodes || nodes->seen + nodes->denied > 0 || !nodes->first_failure.empty();
  if (!nodes) {
    lacking_ = printable(nodes.error().message);
  } else if (!sees_processes_ || shows_own_namespace_only(host)) {
    lacking_ =
        "/proc does not show the node's processes; a pod needs hostPID, which the chart's "
        "`workloads: true` gives";
  } else if (!contains(processes_, ProcessId{1})) {
    lacking_ = "/proc hides other users' processes; that needs root with CAP_SYS_PTRACE";
  } else {
    lacking_ = unread_processes_text(*nodes);
  }
}

std::vector<ProcessId> DescriptorSearch::list_newcomers(Host& host, Duration now) {
  listed_status_ = host.status("/proc");
  auto processes = list_processes(host);
  if (!processes) {
    lacking_ = printable(processes.error().message);
    return {};
  }
  std::vector<ProcessId> newcomers;
  std::set_difference(processes->begin(), processes->end(), processes_.begin(), processes_.end(),
                      std::back_inserter(newcomers));
  processes_ = std::move(*processes);
  if (newcomers.empty()) return {};
  newest_.insert(newest_.end(), newcomers.begin(), newcomers.end());
  if (newest_.size() > newest_limit)
    newest_.erase(newest_.begin(), newest_.end() - static_cast<std::ptrdiff_t>(newest_limit));
  newest_since_ = newest_due_ = now;
  return newcomers;
}

void DescriptorSearch::look_at(Host& host, const std::vector<ProcessId>& processes) {
  const auto nodes = find_open_nodes(host, processes);
  if (lacking_.empty())
    lacking_ = nodes ? unread_processes_text(*nodes) : printable(nodes.error().message);
  if (!nodes) return;
  std::erase_if(open_, [&](const OpenNode& open) {
    return std::binary_search(processes.begin(), processes.end(), open.process);
  });
  open_.insert(open_.end(), nodes->open.begin(), nodes->open.end());
}

}  // namespace ibmedic
