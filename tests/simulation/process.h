#pragma once

#include "cluster/reconciler.h"
#include "simulation/node.h"

namespace ibmedic::simulation {

// One run of ibmedic on a made-up node. The pass, the gates, the journal, the incidents, the
// reconciler and the scheduler's client are the product's own. This class is all that they stand
// on, and the world may interfere in any call to it.
class Process : Host, System, HealingStore, MarksStore {
 public:
  Process(World& world, Node& node);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void heal(std::optional<Strings> only_checks = {});
  void heal_dry();
  bool report();
  void reset();
  // One collection of `serve`. It returns true if the scheduler is to be told.
  bool collect();

 private:
  Moment moment();
  Observation observe();
  Reconciler& reconciler();
  // Time may pass, anything else may happen, and this process may be killed.
  void yield();
  Result<std::unique_ptr<FileLock>> take(const Process*& holder) const;

  Instant now() override;
  Result<std::string> extract(const std::string& path, const Extractor& extractor) override;
  Result<Strings> list(const std::string& path) override;
  Result<std::string> read_link(const std::string& path) override;
  Result<FileStatus> status(const std::string& path) override;

  Completion run(const Command& command) override;
  bool is_alive(const ProcessMark& command) override;
  bool end(const ProcessMark& command) override;
  void sleep(Duration length) override;
  Outcome check_trusted(const std::string& /*path*/, const std::string& /*root*/) override {
    return done;
  }
  Result<bool> is_in_memory(const std::string& /*path*/) override { return false; }
  Outcome signal_reboot(const std::string& sentinel, bool wanted) override;

  const std::string& directory() const override;
  Result<std::unique_ptr<FileLock>> lock(Duration patience) const override;
  bool is_pass_running() const override;
  std::string step_lock_path() const override { return "step.lock"; }
  Result<bool> is_in_use() const override;
  Result<std::unique_ptr<FileLock>> keep_collectors_off_rdma() const override {
    return std::unique_ptr<FileLock>();
  }
  Result<Journal> load() const override;
  Outcome save(const Journal& journal) const override;
  Outcome check_room() const override;
  std::uint64_t stamp() const override { return 0; }
  Result<std::string> set_aside(WallTime now) const override;
  std::string load_log() const override { return {}; }
  void save_log(std::string_view /*text*/) const override {}
  Outcome set_paused(bool /*paused*/) const override { return done; }
  Result<bool> is_paused() const override;

  Result<std::unique_ptr<FileLock>> lock() override;
  MarksNote load() override;
  void save(const MarksNote& note) override;
  void forget() override;

  World& world_;
  Node& node_;
  const int boot_;
  std::shared_ptr<const Config> config_;
  std::unique_ptr<SchedulerClient> client_;
  std::optional<Reconciler> reconciler_;
  // The incidents of the last look, if they could not be stored.
  std::optional<Incidents> unstored_;
  bool has_run_hook_ = false;
};

}  // namespace ibmedic::simulation
