// Slurm has no lock to keep a limit with. So a node writes its claim, counts the claims again, and
// withdraws its own if there are too many. slurmctld puts the writes in order, so when two nodes
// race, the later one always sees the claim of the earlier.
#include "cluster/slurm/client.h"

#include <fmt/core.h>

#include "cluster/slurm/marks.h"
#include "cluster/slurm/power_saving.h"
#include "host/host.h"

namespace ibmedic {
namespace {

// Each count lists every node of the cluster, so in a large cluster a waiting node tries less
// often.
constexpr Duration rest_for_each_node = 2s;
constexpr std::size_t small_cluster = 100;

void add_comment_change(Strings& changes, const SlurmNode& node, const std::string& comment) {
  if (comment != node.comment) changes.push_back("Comment=" + comment);
}

// Once they say nothing about the present, Slurm's appended words are dropped. Slurm 22.05 would
// replace the whole reason if it had to append the same words again.
bool keeps_appended(const SlurmNode& node, const SlurmReason& reason) {
  return !reason.appended.empty() &&
         (node.is("DOWN") || node.is_rebooting() || reason.has_appended_cause());
}

Strings drain_changes(const SlurmNode& node, const SlurmReason& reason, std::string text) {
  if (keeps_appended(node, reason)) text += " : " + reason.appended;
  if (node.is("DRAIN") && text == node.reason) return {};
  return {"State=DRAIN", "Reason=" + text};
}

// Our reason may have hidden one of Slurm's own, which then takes its place. RESUME would cancel a
// reboot and raise a DOWN node; whether such a node returns is for ReturnToService to decide.
Strings release_changes(const SlurmNode& node, const SlurmReason& reason) {
  if (reason.has_appended_cause()) return {"Reason=" + reason.appended};
  if (node.is("INVALID_REG")) return {"Reason=Invalid registration"};
  // Slurm lifts these two drains itself, and without them new jobs would put its work off.
  if (node.has_next_state && node.is("DRAIN")) return {"Reason=Reboot ASAP"};
  if (node.is("POWER_DOWN") && node.is("DRAIN")) return {"Reason=POWER_DOWN_ASAP"};
  if (!node.is("DOWN")) return {"State=UNDRAIN"};

  std::string_view words = trim(split(reason.appended, ':').back());
  const bool is_unexpected =
      node.booted_since_reason && reason.marks.repair != RepairMark::rebooting;
  if (words.empty()) words = is_unexpected ? "Node unexpectedly rebooted" : "Not responding";
  return {"State=UNDRAIN", fmt::format("Reason={}", words)};
}

std::string without_stage_words(std::string_view comment) {
  return without_comment_word(without_comment_word(comment, slurm_word::slot),
                              slurm_word::uncounted);
}

bool has_stale_words(const SlurmNode& node, const SlurmReason& reason) {
  const RepairMark mark = reason.marks.repair;
  const auto has = [&](std::string_view word) {
    return find_comment_word(node.comment, word).has_value();
  };
  return has(slurm_word::uncounted) || (has(slurm_word::from_nhc) && !needs_slot(mark)) ||
         (has(slurm_word::slot) && mark != RepairMark::repairing && mark != RepairMark::rebooting);
}

class SlurmClient : public SchedulerClient {
 public:
  SlurmClient(const ClusterSettings& settings, SlurmTransport transport,
              std::function<WallTime()> own_clock)
      : settings_(settings),
        scontrol_(settings.node_name, std::move(transport)),
        own_clock_(std::move(own_clock)),
        repairs_word_(fmt::format("{}{}=", slurm_word::repairs, settings.expectation)) {}

  Result<NodeRecord> read_node() override {
    auto node = scontrol_.own_node();
    Result<WallTime> now;
    if (node && slot_deadline(*node, parse_slurm_reason(*node))) {
      // The record is read once more after the clock, since a step may start on this answer.
      now = controller_time();
      node = now ? scontrol_.own_node() : now.error();
    }
    if (!node) return node.error();
    const SlurmReason reason = parse_slurm_reason(*node);
    NodeRecord record{.marks = reason.marks,
                      .has_leftovers = has_stale_words(*node, reason) ||
                                       (reason.is_ours() &&
                                        !drain_changes(*node, reason, reason.own_text).empty()),
                      .other_owner = other_owner_of(*node, reason)};
    if (const auto deadline = slot_deadline(*node, reason)) {
      record.holds_slot = true;
      record.is_overdue = has_deadline_passed(*deadline, *now);
    }
    return record;
  }

  // Naming the jobs would fetch every job of the cluster.
  Result<Strings> read_jobs() override {
    return scontrol_.own_node().then([](const SlurmNode& node) {
      return Result(node.has_jobs ? Strings{"the node's jobs"} : Strings());
    });
  }

  Result<bool> read_pause() override {
    return scontrol_.reservations().then(
        [](const SlurmReservations& found) { return Result(found.has_pause); });
  }

  Result<FleetCounts> read_fleet() override {
    const auto reservations = scontrol_.reservations();
    if (!reservations) return reservations.error();
    const auto nodes = scontrol_.all_nodes();
    if (!nodes) return nodes.error();
    const WallTime now = reservations->now.value_or(own_clock_());
    FleetCounts counts{.paused = reservations->has_pause, .budget = budget()};
    for (const SlurmNode& node : *nodes) {
      const SlurmReason reason = parse_slurm_reason(node);
      counts.repairs += repairs_in(node.comment);
      if (reason.marks.repair == RepairMark::failed) counts.failed.push_back(node.name);
      if (node.name == settings_.node_name) {
        auto power_saving = power_saving_of(scontrol_, node);
        if (!power_saving) return power_saving.error();
        counts.power_saving = std::move(*power_saving);
      } else if (const auto deadline = slot_deadline(node, reason)) {
        // Resuming a silent node by hand takes it off the breaker, though its word stays.
        if (!has_deadline_passed(*deadline, now)) {
          counts.other_holders.push_back(node.name);
        } else if (needs_slot(reason.marks.repair)) {
          counts.failed.push_back(node.name);
        }
      }
    }
    if (nodes->size() > small_cluster) counts.rest = jittered(rest_for_each_node * nodes->size());
    return counts;
  }

  // Slurm cannot make a write depend on what was read. So each write comes right after a read of
  // its own, which keeps short the time in which an administrator's drain can be lost.
  Outcome write(const NodeRecord& /*seen*/, const WantedMarks& wanted) override {
    if (wanted.marks.repair == RepairMark::none) return write_without_repair(wanted.marks.fault);
    std::optional<std::string> deadline;
    if (wanted.slot_length && needs_slot(wanted.marks.repair)) {
      const auto now = controller_time();
      if (!now) return now.error();
      deadline = format_time(*now + *wanted.slot_length);
    }
    const auto node = scontrol_.own_node();
    if (!node) return node.error();
    if (wanted.marks.repair == RepairMark::failed) return write_failed(*node, wanted.failure);
    if (!deadline) deadline = slot_deadline(*node, parse_slurm_reason(*node));
    if (deadline) return write_slot(*node, wanted.marks.repair, *deadline);
    return write_without_repair(wanted.marks.fault).then([](auto /*written*/) -> Outcome {
      return Error{Cause::denied, "the node no longer holds its slot"};
    });
  }

  Result<bool> count_repair() override {
    const auto node = scontrol_.own_node();
    if (!node) return node.error();
    const std::string counted = with_comment_word(
        without_comment_word(node->comment, slurm_word::from_nhc), slurm_word::repairs,
        fmt::format("{}={}", settings_.expectation, repairs_in(node->comment) + 1));
    if (const Outcome written = scontrol_.update({"Comment=" + counted}); !written)
      return written.error();
    auto fits = scontrol_.all_nodes().then([&](const std::vector<SlurmNode>& nodes) {
      std::uint64_t repairs = 0;
      for (const SlurmNode& other : nodes) repairs += repairs_in(other.comment);
      return Result(repairs <= budget());
    });
    if (fits.is(true)) return true;
    const Outcome undone = scontrol_.update({"Comment=" + node->comment});
    return undone ? fits : undone.error();
  }

 private:
  std::uint64_t budget() const { return static_cast<std::uint64_t>(settings_.repair_budget); }

  std::uint64_t repairs_in(std::string_view comment) const {
    const auto count = find_comment_word(comment, repairs_word_);
    return count ? std::min<std::uint64_t>(parse_decimal(*count).value_or(1), 1 << 20) : 0;
  }

  // All deadlines are on this one clock, so a node whose own is wrong misjudges none.
  Result<WallTime> controller_time() const {
    return scontrol_.reservations().then(
        [&](const SlurmReservations& found) { return Result(found.now.value_or(own_clock_())); });
  }

  Outcome write_slot(const SlurmNode& node, RepairMark stage, const std::string& deadline) const {
    const SlurmReason reason = parse_slurm_reason(node);
    const bool is_foreign = reason.author == SlurmReason::Author::other;
    Strings changes;
    if (!is_foreign) changes = drain_changes(node, reason, repair_reason(stage, deadline));
    std::string comment = without_comment_word(node.comment, slurm_word::uncounted);
    if (reason.author == SlurmReason::Author::nhc)
      comment = with_comment_word(comment, slurm_word::from_nhc);
    if (is_foreign) comment = without_comment_word(comment, slurm_word::from_nhc);
    comment = stage == RepairMark::draining
                  ? without_comment_word(comment, slurm_word::slot)
                  : with_comment_word(comment, slurm_word::slot, deadline);
    add_comment_change(changes, node, comment);
    Outcome written = scontrol_.update(changes);
    if (written && is_foreign && stage == RepairMark::draining)
      return Error{Cause::denied, other_owner_of(node, reason)};
    return written;
  }

  Outcome write_failed(const SlurmNode& node, std::string_view failure) const {
    const SlurmReason reason = parse_slurm_reason(node);
    Strings changes;
    if (reason.author != SlurmReason::Author::other) {
      const bool is_failed = reason.marks.repair == RepairMark::failed;
      changes = drain_changes(node, reason, is_failed ? reason.own_text : failed_reason(failure));
    }
    return finish_with(changes, node);
  }

  Outcome write_without_repair(const std::optional<std::string>& fault) const {
    auto node = scontrol_.own_node();
    if (!node) return node.error();
    const SlurmReason reason = parse_slurm_reason(*node);
    const bool is_free = reason.author == SlurmReason::Author::nobody || reason.is_ours();
    // A repair that ends before its hook leaves the node to Node Health Check again.
    const bool is_for_nhc =
        reason.is_ours() && find_comment_word(node->comment, slurm_word::from_nhc);
    if (!fault || !is_free || is_for_nhc) return release(*node);

    const bool is_counted =
        reason.marks.fault && !find_comment_word(node->comment, slurm_word::uncounted);
    if (is_counted || settings_.max_excluded >= slurm_no_cap)
      return finish_with(drain_changes(*node, reason, fault_reason(*fault)), *node);
    return write_new_fault(*fault);
  }

  // The word `uncounted` makes the next write count again if this one is cut short.
  Outcome write_new_fault(std::string_view fault) const {
    for (const bool is_claimed : {false, true}) {
      const auto nodes = scontrol_.all_nodes();
      if (!nodes) return nodes.error();
      const auto others = std::count_if(nodes->begin(), nodes->end(), [&](const SlurmNode& other) {
        return other.name != settings_.node_name && parse_slurm_reason(other).marks.fault;
      });
      const auto node = scontrol_.own_node();
      if (!node) return node.error();
      const SlurmReason reason = parse_slurm_reason(*node);
      const bool is_free = reason.is_ours() || reason.author == SlurmReason::Author::nobody;
      if (!is_free || (is_claimed && !reason.is_ours())) return release(*node);
      if (others >= settings_.max_excluded) {
        return release(*node).then([&](auto /*released*/) -> Outcome {
          return Error{Cause::denied,
                       fmt::format("the node is not drained, since {} are (cluster.max_excluded)",
                                   settings_.max_excluded)};
        });
      }
      if (is_claimed) return finish_with({}, *node);
      Strings changes = drain_changes(*node, reason, fault_reason(fault));
      add_comment_change(
          changes, *node,
          with_comment_word(without_stage_words(node->comment), slurm_word::uncounted));
      if (Outcome claimed = scontrol_.update(changes); !claimed) return claimed;
    }
    return done;
  }

  // Removes all of our marks, and nobody else's.
  Outcome release(const SlurmNode& seen) const {
    // Only scontrol tells what Slurm means to do after a reboot, and when the node booted.
    const bool needs_more =
        parse_slurm_reason(seen).is_ours() && (seen.is_rebooting() || seen.is("DOWN"));
    const auto node = needs_more ? scontrol_.own_node_in_full() : seen;
    if (!node) return node.error();
    const SlurmReason reason = parse_slurm_reason(*node);
    if (!reason.is_ours()) return finish_with({}, *node);
    if (node->is("DRAIN") && find_comment_word(node->comment, slurm_word::from_nhc))
      return finish_with({fmt::format("Reason={}: see `ibmedic check`", nhc_reason)}, *node);
    return finish_with(release_changes(*node, reason), *node);
  }

  // Makes the changes, and removes the words that only a slot or a new fault mark needs.
  Outcome finish_with(Strings changes, const SlurmNode& node) const {
    add_comment_change(
        changes, node,
        without_comment_word(without_stage_words(node.comment), slurm_word::from_nhc));
    return scontrol_.update(changes);
  }

  ClusterSettings settings_;
  Scontrol scontrol_;
  std::function<WallTime()> own_clock_;
  std::string repairs_word_;
};

}  // namespace

std::unique_ptr<SchedulerClient> make_slurm_client(const ClusterSettings& settings,
                                                   SlurmTransport transport,
                                                   std::function<WallTime()> own_clock) {
  return std::make_unique<SlurmClient>(settings, std::move(transport), std::move(own_clock));
}

std::unique_ptr<SchedulerClient> make_slurm_client(const ClusterSettings& settings) {
  return make_slurm_client(settings, slurm_programs(settings.slurm),
                           [] { return system_now().wall; });
}

}  // namespace ibmedic
