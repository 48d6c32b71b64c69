// A model of slurmctld that answers in the text of scontrol and sinfo 22.05.
#include <fmt/core.h>

#include <map>
#include <stdexcept>

#include "cluster/slurm/client.h"
#include "simulation/fake_scheduler.h"

namespace ibmedic::simulation {
namespace {

struct SlurmRecord {
  bool is_drained = false;
  bool has_job = false;
  std::string reason;
  std::int64_t reason_second = 0;
  std::string comment;
  // How many changes of its state or reason are on their way to the controller.
  int pending_writes = 0;

  bool is_drained_for(std::string_view start) const {
    return is_drained && reason.starts_with(start);
  }
};

class PendingSlurmWrite {
 public:
  explicit PendingSlurmWrite(int& count) : count_(count) { ++count_; }
  ~PendingSlurmWrite() { --count_; }
  PendingSlurmWrite(const PendingSlurmWrite&) = delete;
  PendingSlurmWrite& operator=(const PendingSlurmWrite&) = delete;

 private:
  int& count_;
};

class FakeSlurm : public FakeScheduler {
 public:
  explicit FakeSlurm(const ClusterPlan& plan) : now_(plan.now) {
    for (const std::string& name : plan.nodes) nodes_[name];
  }

  std::unique_ptr<SchedulerClient> connect(const ClusterSettings& settings, Wire wire) override {
    SlurmRecord& own = nodes_.at(settings.node_name);
    auto transport = [this, &own, before = std::move(wire.before_request)](
                         std::string_view program,
                         const Strings& arguments) -> Result<std::string> {
      std::optional<PendingSlurmWrite> pending;
      if (arguments[0] == "update" && !arguments[2].starts_with("Comment="))
        pending.emplace(own.pending_writes);
      const Fate fate = before();
      if (fate == Fate::lost_request)
        return failure("slurm_load_node: Unable to contact slurm controller (connect failure)");
      std::string text = program == "sinfo" ? sinfo(arguments) : scontrol(arguments);
      if (fate == Fate::lost_answer)
        return failure("slurm_load_node: Socket timed out on send/recv operation");
      if (fate == Fate::garbled) text.resize(std::min<std::size_t>(text.size(), 9));
      return text;
    };
    return make_slurm_client(settings, std::move(transport), std::move(wire.now));
  }

  void set_has_job(const std::string& node, bool has_job) override {
    nodes_.at(node).has_job = has_job;
  }
  void set_paused(bool paused) override { is_paused_ = paused; }

  // Slurm has no conditional write, so a drain that lands between the client's read and its write
  // is overwritten. docs/cluster.md states that gap, and here such a drain leaves no trace.
  bool drain_by_hand(const std::string& node) override {
    SlurmRecord& record = nodes_.at(node);
    if (record.pending_writes > 0) return false;
    record.is_drained = true;
    set_reason(record, "bad DIMM");
    return true;
  }
  void resume_by_hand(const std::string& node) override { undrain(nodes_.at(node)); }

  bool takes_jobs(const std::string& node) const override { return !nodes_.at(node).is_drained; }
  bool has_foreign_mark(const std::string& node) const override {
    return nodes_.at(node).is_drained && !nodes_.at(node).reason.starts_with("ibmedic ");
  }
  bool holds_slot(const std::string& node) const override {
    const SlurmRecord& record = nodes_.at(node);
    return record.is_drained_for("ibmedic repair: ") || has_text(record.comment, "ibmedic-slot=");
  }
  // A claim that has not been counted yet may still be withdrawn.
  bool is_out_for_fault(const std::string& node) const override {
    const SlurmRecord& record = nodes_.at(node);
    return record.is_drained_for("ibmedic fault: ") &&
           !has_text(record.comment, "ibmedic-uncounted");
  }
  std::string reason(const std::string& node) const override {
    return nodes_.at(node).is_drained_for("ibmedic ") ? nodes_.at(node).reason : "";
  }

 private:
  std::int64_t second() const { return now_().time_since_epoch() / 1s; }

  void set_reason(SlurmRecord& record, std::string_view reason) const {
    record.reason = reason;
    record.reason_second = second();
  }

  static void undrain(SlurmRecord& record) {
    record.is_drained = false;
    record.reason.clear();
  }

  [[noreturn]] static void unknown(const Strings& arguments) {
    throw std::logic_error("the model of Slurm does not know: " + join(arguments, " "));
  }

  std::string sinfo(const Strings& arguments) const {
    constexpr std::string_view option = "--nodes=";
    if (arguments.size() != 6 || !arguments[4].starts_with(option) || arguments[5] != sinfo_format)
      unknown(arguments);
    const std::string name = arguments[4].substr(option.size());
    const SlurmRecord& record = nodes_.at(name);
    const char* const processors = record.has_job      ? "1/0/0/1"
                                   : record.is_drained ? "0/0/1/1"
                                                       : "0/1/0/1";
    return join(
        {"1", name,
         std::string(record.has_job ? "allocated" : "idle") + (record.is_drained ? "+drain" : ""),
         processors, record.reason.empty() ? "none" : record.reason,
         record.comment.empty() ? "(null)" : record.comment, "\n"},
        "\x1f");
  }

  std::string scontrol(const Strings& arguments) {
    if (arguments[0] == "update") return update(arguments);
    if (arguments.back() == "reservation") {
      return fmt::format("last_update_time={}, records={:d}\n{}", second(), is_paused_,
                         is_paused_ ? "ReservationName=ibmedic-pause StartTime=2000000000\n\n"
                                    : "No reservations in the system\n");
    }
    if (arguments.back() == "config") {
      return "Configuration data as of 1700000000\nSuspendProgram          = (null)\n"
             "SuspendTime             = INFINITE\n";
    }
    std::string text;
    if (arguments.back() == "node") {
      for (const auto& [name, record] : nodes_) describe_node(text, name, record);
    } else if (arguments.size() == 3 && arguments[1] == "node") {
      describe_node(text, arguments[2], nodes_.at(arguments[2]));
    } else {
      unknown(arguments);
    }
    return text;
  }

  static void describe_node(std::string& text, const std::string& name, const SlurmRecord& record) {
    text.append("NodeName=").append(name).append(" Arch=x86_64 CoresPerSocket=1\n");
    text += record.has_job ? "   CPUAlloc=1 CPUTot=1\n   State=ALLOCATED"
                           : "   CPUAlloc=0 CPUTot=1\n   State=IDLE";
    text += record.is_drained ? "+DRAIN ThreadsPerCore=1\n" : " ThreadsPerCore=1\n";
    if (!record.reason.empty())
      text += fmt::format("   Reason={} [root@{}]\n", record.reason, record.reason_second);
    if (!record.comment.empty()) text.append("   Comment=").append(record.comment).append("\n");
    text += '\n';
  }

  std::string update(const Strings& arguments) {
    SlurmRecord& record = nodes_.at(arguments[1].substr(arguments[1].find('=') + 1));
    for (auto change = arguments.begin() + 2; change != arguments.end(); ++change) {
      const std::string_view value = std::string_view(*change).substr(change->find('=') + 1);
      if (*change == "State=DRAIN" || *change == "State=UNDRAIN") {
        record.is_drained = value == "DRAIN";
      } else if (change->starts_with("Reason=")) {
        set_reason(record, value);
      } else if (change->starts_with("Comment=")) {
        record.comment = value;
      } else {
        unknown(arguments);
      }
    }
    // A node in service keeps no reason.
    if (!record.is_drained) undrain(record);
    return {};
  }

  std::function<WallTime()> now_;
  std::map<std::string, SlurmRecord> nodes_;
  bool is_paused_ = false;
};

}  // namespace

std::unique_ptr<FakeScheduler> make_fake_slurm(const ClusterPlan& plan) {
  return std::make_unique<FakeSlurm>(plan);
}

}  // namespace ibmedic::simulation
