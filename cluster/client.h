#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cluster/settings.h"
#include "healing/gates/gate.h"
#include "model/finding.h"

// How the reconciler reads and writes a scheduler. A client decides nothing: it translates.
namespace ibmedic {

enum class RepairMark {
  none,
  // In these three the node holds a repair slot. While it is `draining`, no step has touched it.
  draining,
  repairing,
  rebooting,
  // It holds no slot, and counts towards the breaker.
  failed,
};
constexpr bool needs_slot(RepairMark mark) {
  return mark != RepairMark::none && mark != RepairMark::failed;
}

// ibmedic's own marks on one node. Either keeps new jobs off it. Slurm has room for one, and shows
// the repair's.
struct Marks {
  std::optional<std::string> fault;  // the summary of the findings
  RepairMark repair = RepairMark::none;
};

// What a scheduler has on this node.
struct NodeRecord {
  // A mark that no longer keeps jobs off, as after an administrator's resume, is not among these.
  Marks marks;
  // Whether other nodes count it as holding a slot, or would if its time had not run out.
  bool holds_slot = false;
  bool is_overdue = false;
  // Whether anything of ours is left that `marks` does not show, such as a Lease without a cordon.
  bool has_leftovers = false;
  // Who else has taken the node out of service or is about to reboot it, in words. It is empty if
  // nobody has.
  std::string other_owner;
};

struct WantedMarks {
  Marks marks;
  // The slot is taken or renewed for this long from now. Without it, a slot keeps its deadline, and
  // none is taken.
  std::optional<Duration> slot_length;
  // For a mark that becomes `failed`: the cause, and what a person can do about it.
  std::string failure;
};

struct FleetCounts {
  bool paused = false;
  Strings other_holders;
  // The nodes whose repair failed, and those that did not return from one by their deadline.
  Strings failed;
  // The fleet's repairs so far towards the driver that the config now expects.
  std::uint64_t repairs = 0;
  std::uint64_t budget = 0;
  // Why the scheduler might switch this node off during a repair. It is empty if it will not.
  std::string power_saving;
  // How long a node that is refused leaves the scheduler alone, since counting is costly.
  Duration rest{};
};

struct NodeCondition {
  Status status = Status::unknown;
  std::string check;    // of the worst finding
  std::string summary;  // it stays the same for as long as the findings do

  bool operator==(const NodeCondition&) const = default;
};

// Every read is fresh and never from a cache. A reply that cannot be parsed is an error.
class SchedulerClient {
 public:
  virtual ~SchedulerClient() = default;

  // The cost of these two does not grow with the cluster.
  virtual Result<NodeRecord> read_node() = 0;
  // Names the jobs that run on the node.
  virtual Result<Strings> read_jobs() = 0;

  virtual Result<bool> read_pause() = 0;
  // It sees every slot that was taken before the call began.
  virtual Result<FleetCounts> read_fleet() = 0;

  // Makes the node's marks the wanted ones, by writing what differs from `seen`, which is the last
  // read_node(). It removes leftovers, never changes another owner's mark, and leaves no gap in
  // which a job could start between two marks. Cause::denied means that a limit refused a new mark:
  // cluster.max_excluded, or no slot is free. The other mark has then been written all the same.
  virtual Outcome write(const NodeRecord& seen, const WantedMarks& wanted) = 0;

  // Counts one repair against the fleet's budget. False means that the budget is used up, and that
  // nothing stays counted.
  virtual Result<bool> count_repair() = 0;

  // Shows the node's health to people, where the scheduler has a place for that.
  virtual Outcome show(const NodeCondition& /*condition*/) { return done; }
  // How long the scheduler has asked us to wait before the next request, as with Retry-After.
  virtual Duration asked_rest() const { return 0ms; }
};

// Making one sends nothing to the scheduler. It is null when no scheduler is configured.
std::unique_ptr<SchedulerClient> make_scheduler_client(const ClusterSettings& settings);
std::unique_ptr<SchedulerClient> make_kubernetes_client(const ClusterSettings& settings);
std::unique_ptr<SchedulerClient> make_slurm_client(const ClusterSettings& settings);

// Returns a random time between 0.5 and 1.5 times `length`, so that nodes do not all act at once.
Duration jittered(Duration length);
using Jitter = std::function<Duration(Duration)>;

// Lists the first few names and counts the rest, as in "a, b, c, d, e and 4 more".
std::string some_of(Strings names);

}  // namespace ibmedic
