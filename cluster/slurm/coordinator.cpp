// Slurm has no lock to limit repairs with. So a node writes its claim, counts the claims again, and
// withdraws its own if there are too many. slurmctld puts the writes in order, so when two nodes
// race, the later one always sees the claim of the earlier.
#include <fmt/core.h>

#include "cluster/cluster.h"
#include "cluster/repair_limits.h"
#include "cluster/slurm/drain_marker.h"
#include "cluster/slurm/scontrol.h"
#include "host/host.h"

namespace ibmedic {
namespace {

constexpr std::string_view pause_reservation = "ReservationName=ibmedic-pause ";
constexpr std::string_view comment_tag = "ibmedic:";
constexpr std::string_view before_deadline = " until ";
// Each try lists every node of the cluster, so in a large cluster a waiting node tries less often.
constexpr Duration rest_for_each_node = 2s;
constexpr std::size_t small_cluster = 100;

bool holds_slot(const SlurmNode& node) { return node.reason.starts_with(slurm_reason::repair); }

class SlurmCoordinator : public Coordinator {
 public:
  explicit SlurmCoordinator(const ClusterSettings& settings)
      : settings_(settings),
        scontrol_(settings),
        tag_(std::string(comment_tag) + settings.expectation + "=") {}

  Answer look(bool disruptive) override { return refusal(disruptive, 0); }

  Answer drain() override {
    auto node = scontrol_.own_node();
    if (!node) return unreachable(node.error());
    if (!holds_slot(*node)) {
      if (const Outcome drained = hold("draining", settings_.drain_timeout + drain_margin);
          !drained)
        return unreachable(drained.error());
      if (auto refused = refusal(true, 0)) return refused;
      node = scontrol_.own_node();
    } else if (auto refused = refusal(false, 0)) {
      return refused;
    }
    if (!node) return unreachable(node.error());
    return node->has_jobs ? waiting_for("the node's jobs to end") : Answer();
  }

  Answer begin(Duration length, bool is_hook) override {
    const auto node = scontrol_.own_node();
    if (!node) return unreachable(node.error());
    if (!holds_slot(*node))
      return Refusal{{"fleet_slot", "someone has resumed the node, or given it another reason"}};
    if (node->has_jobs) return waiting_for("the node's jobs to end");
    Outcome written = hold("repairing", length);
    if (written && is_hook) written = scontrol_.set_comment(with_one_more(node->comment));
    if (!written) return unreachable(written.error());
    auto refused = refusal(true, is_hook ? 1 : 0);
    if (refused && is_hook) scontrol_.set_comment(node->comment);
    return refused;
  }

  Outcome settle(ClaimStage stage) override {
    if (stage == ClaimStage::rebooting)
      return hold("waiting for a reboot", settings_.reboot_timeout);
    if (stage == ClaimStage::failed)
      return scontrol_.drain(std::string(slurm_reason::failed) + "see `ibmedic heal history`");
    const auto fault = drain_marker_file(settings_).load();
    return fault && settings_.keep_jobs_off ? scontrol_.drain(fault->reason) : scontrol_.resume();
  }

  Duration drain_timeout() const override { return settings_.drain_timeout; }

 private:
  Outcome hold(std::string_view stage, Duration length) const {
    return scontrol_.drain(fmt::format("{}{}{}{}", slurm_reason::repair, stage, before_deadline,
                                       format_time(system_now().wall + length)));
  }

  std::uint64_t repairs_in(std::string_view comment) const {
    for (const std::string_view word : split_words(comment)) {
      if (word.starts_with(tag_))
        return std::min<std::uint64_t>(parse_decimal(word.substr(tag_.size())).value_or(1),
                                       1 << 20);
    }
    return 0;
  }

  // Whatever an administrator has written in the comment is kept.
  std::string with_one_more(std::string_view comment) const {
    Strings words;
    for (const std::string_view word : split_words(comment)) {
      if (!word.starts_with(comment_tag)) words.emplace_back(word);
    }
    words.push_back(tag_ + std::to_string(repairs_in(comment) + 1));
    return join(words, " ");
  }

  // `claimed` is what this node has just added to the repairs.
  Answer refusal(bool disruptive, std::uint64_t claimed) const {
    const auto reservations = scontrol_.run({"show", "reservation"});
    if (!reservations) return unreachable(reservations.error());
    FleetCounts counts{.paused = has_text(*reservations, pause_reservation),
                       .budget = static_cast<std::uint64_t>(settings_.repair_budget)};
    if (counts.paused || !disruptive) return fleet_refusal(settings_, counts, false);

    const auto nodes = scontrol_.all_nodes();
    if (!nodes) return unreachable(nodes.error());
    const std::string now = format_time(system_now().wall);
    bool is_listed = false;
    for (const SlurmNode& node : *nodes) {
      const bool is_own = node.name == settings_.node_name;
      is_listed |= is_own;
      if (is_own && node.has_foreign_reason())
        return Refusal{{"foreign_drain",
                        "the node is drained for another reason: " + printable(node.reason, 1024)}};
      counts.repairs += repairs_in(node.comment);
      if (node.reason.starts_with(slurm_reason::failed)) counts.failed.push_back(node.name);
      if (!holds_slot(node) || is_own) continue;
      // Times in this notation sort as text.
      const bool is_overdue = node.reason.substr(node.reason.rfind(' ') + 1) < now;
      (is_overdue ? counts.failed : counts.other_holders).push_back(node.name);
    }
    if (!is_listed)
      return unreachable(
          failure("Slurm has no node " + settings_.node_name + "; set cluster.node_name"));
    counts.repairs -= std::min(counts.repairs, claimed);
    auto refused = fleet_refusal(settings_, counts, true);
    if (refused && nodes->size() > small_cluster)
      refused->rest = jittered(rest_for_each_node * nodes->size());
    return refused;
  }

  ClusterSettings settings_;
  Scontrol scontrol_;
  std::string tag_;
};

}  // namespace

std::unique_ptr<Coordinator> make_slurm_coordinator(const ClusterSettings& settings) {
  return std::make_unique<SlurmCoordinator>(settings);
}

}  // namespace ibmedic
