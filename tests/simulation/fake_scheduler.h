#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cluster/client.h"

namespace ibmedic::simulation {

// What becomes of one request.
enum class Fate {
  answered,
  lost_request,  // nothing happens, and the client gets an error
  lost_answer,   // it takes effect, and the client gets an error
  garbled,       // it takes effect, and the answer cannot be parsed
};

// One node's way to the scheduler.
struct Wire {
  // It is called before each request. Time may pass in it, other nodes may use the scheduler, and
  // it may throw, which stands for a kill.
  std::function<Fate()> before_request;
  // The node's own wall clock, which may be wrong.
  std::function<WallTime()> now;
};

// A model of a scheduler, which the product's real client talks to in the scheduler's own terms.
class FakeScheduler {
 public:
  virtual ~FakeScheduler() = default;

  // Returns the product's client, as a new process would make it.
  virtual std::unique_ptr<SchedulerClient> connect(const ClusterSettings& settings, Wire wire) = 0;

  // What users and administrators do.
  virtual void set_has_job(const std::string& node, bool has_job) = 0;
  virtual void set_paused(bool paused) = 0;
  // Takes the node out of service in someone else's name. False means that this left no trace, as
  // with `kubectl cordon` on a node that is cordoned.
  virtual bool drain_by_hand(const std::string& node) = 0;
  // As `scontrol update State=RESUME` or `kubectl uncordon`, whoever took the node out.
  virtual void resume_by_hand(const std::string& node) = 0;

  // The truth, from the model's own state and not through the client.
  virtual bool takes_jobs(const std::string& node) const = 0;
  virtual bool has_foreign_mark(const std::string& node) const = 0;
  virtual bool holds_slot(const std::string& node) const = 0;
  virtual bool is_out_for_fault(const std::string& node) const = 0;
  // What a person who looks at the scheduler reads about why ibmedic keeps the node out.
  virtual std::string reason(const std::string& node) const = 0;
};

struct ClusterPlan {
  Strings nodes;
  int slots = 1;
  std::function<WallTime()> now;  // the scheduler's clock, which is right
};
std::unique_ptr<FakeScheduler> make_fake_slurm(const ClusterPlan& plan);
std::unique_ptr<FakeScheduler> make_fake_kubernetes(const ClusterPlan& plan);

}  // namespace ibmedic::simulation
