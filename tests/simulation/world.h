// Several nodes and their scheduler, through one seeded history. world.cpp has what happens,
// and rules.cpp what must hold.
#pragma once

#include <map>
#include <stdexcept>
#include <vector>

#include "simulation/node.h"
#include "support/dice.h"

namespace ibmedic::simulation {

struct BrokenRule : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// How often each thing has happened, over all histories.
using Tally = std::map<std::string, std::uint64_t, std::less<>>;

class World {
 public:
  World(unsigned seed, Tally& tally, bool traces);

  // Throws BrokenRule.
  void run();

  // While one exists nothing interferes, and no fault strikes.
  class Calm {
   public:
    explicit Calm(World& world) : world_(world), was_(std::exchange(world.is_calm_, true)) {}
    ~Calm() { world_.is_calm_ = was_; }
    Calm(const Calm&) = delete;
    Calm& operator=(const Calm&) = delete;

   private:
    World& world_;
    bool was_;
  };

  // For the nodes' processes.
  Dice dice;
  Duration now() const { return now_; }
  WallTime wall() const { return WallTime(1'800'000'000s) + now_; }
  FakeScheduler& scheduler() { return *scheduler_; }
  bool strikes(unsigned one_in) { return !is_calm_ && dice.one_in(one_in); }
  bool is_outermost() const { return depth_ <= 1; }
  int new_process_id() { return ++last_process_id_; }
  void pass_time_until(Duration time) { now_ = std::max(now_, time); }
  void interfere(Node& node);
  void while_step_runs(Node& node);
  Fate fate_of_request();
  void trace(const Node& node, std::string_view text) const;

  void require(bool holds, const char* rule) const;
  void check_start(Node& node, const std::string& program, HealingMode mode, bool follows_hook);

 private:
  // What the scheduler showed of a node at the last check.
  struct Shown {
    bool takes_jobs = true;
    bool holds_slot = false;
    Since foreign_mark;
    Since fault_mark;
    // The process that wrote the mark of the fault has ended.
    bool is_fault_settled = false;
    Since resumed;
  };

  void count(std::string_view what);
  void configure(Node& node, HealingMode mode, bool has_steps, bool has_remedies = true);
  Shown& shown(const Node& node) { return shown_[&node - nodes_.data()]; }
  Node& any_node() { return nodes_[dice.below(nodes_.size())]; }

  template <class Work>
  void as_process(Node& node, const char* name, Work work);
  void serve(Node& node);
  void end_orphans();
  void happen(Node& node);
  void run_program(Node& node);
  void change_node(Node& node);
  void administer(Node& node);
  void break_something(Node& node);
  void set_scheduled_job(Node& node, bool has_job);
  void resume_by_hand(Node& node);
  void reboot(Node& node);
  void stop_faults();
  bool serve_until(const std::function<bool()>& is_reached);

  void check_marks();
  void check_dry_run(Node& node);
  void check_drain_is_kept(Node& node);
  bool is_at_rest(const Node& node) const;
  void check_recovery();

  Tally& tally_;
  const bool traces_;
  Duration now_{};
  ClusterSettings cluster_;
  std::unique_ptr<FakeScheduler> scheduler_;
  std::vector<Node> nodes_;
  std::vector<Shown> shown_;
  bool is_calm_ = false;
  bool is_scheduler_silent_ = false;
  // A request or its process was lost, which in Slurm can leave a mark that was to be taken back.
  bool was_request_cut_ = false;
  Since fleet_paused_;
  int depth_ = 0;
  int last_process_id_ = 1000;
  int hooks_ = 0;
  std::uint64_t requests_ = 0;
  std::uint64_t quiet_since_request_ = 0;
};

}  // namespace ibmedic::simulation
