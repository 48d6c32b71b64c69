#include "cluster/kubernetes/repair_mark.h"

#include <fmt/core.h>

namespace ibmedic::kubernetes {
namespace {

constexpr std::array<std::pair<RepairMark, std::string_view>, 5> stage_names{
    {{RepairMark::none, "none"},
     {RepairMark::draining, "draining"},
     {RepairMark::repairing, "repairing"},
     {RepairMark::rebooting, "rebooting"},
     {RepairMark::failed, "failed"}}};

// An autoscaler would delete a cordoned node as soon as it is empty.
constexpr const char* autoscaler_guard = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
constexpr const char* karpenter_guard = "karpenter.sh/do-not-disrupt";
// It lists those of the two that we have set, so that somebody else's stay.
constexpr const char* guards_annotation = "ibmedic/guards";

std::string_view stage_name(RepairMark mark) {
  return std::find_if(stage_names.begin(), stage_names.end(),
                      [&](const auto& stage) { return stage.first == mark; })
      ->second;
}

RepairMark repair_mark_of(const Json& node, const Fleet& fleet) {
  const Cordon cordon = cordon_of(node);
  if (cordon != Cordon::ours) {
    // A repair can fail under someone else's cordon. Our annotation would mean that the node has
    // been uncordoned since, which ends a failure.
    return cordon == Cordon::foreign && fleet.is_listed_as_failed() &&
                   annotation(node, cordon_annotation).is_null()
               ? RepairMark::failed
               : RepairMark::none;
  }
  const auto stage = annotation(node, stage_annotation).text();
  if (fleet.is_listed_as_failed() && !stage.is("none")) return RepairMark::failed;
  for (const auto& [mark, name] : stage_names) {
    if (stage.is(name)) return mark;
  }
  // The first release wrote no stage.
  return fleet.holds_slot() ? RepairMark::repairing : RepairMark::failed;
}

Strings own_guards(const Json& node) {
  const std::string listed = annotation(node, guards_annotation).text().or_empty();
  Strings guards;
  for (const char* guard : {autoscaler_guard, karpenter_guard}) {
    if (has_text(listed, guard)) guards.emplace_back(guard);
  }
  return guards;
}

Json annotations_without_cordon(const Json& node) {
  Json annotations = Json::object({{stage_annotation, "none"},
                                   {cordon_annotation, {}},
                                   {failure_annotation, {}},
                                   {rebooted_annotation, {}},
                                   {guards_annotation, {}}});
  for (const std::string& guard : own_guards(node)) annotations.set(guard, Json());
  return annotations;
}

Json annotations_with_cordon(const Json& node, RepairMark mark, const std::string& cause,
                             WallTime now) {
  Json annotations =
      Json::object({{stage_annotation, stage_name(mark)},
                    {failure_annotation, mark == RepairMark::failed ? Json(cause) : Json()}});
  if (cordon_of(node) == Cordon::none) annotations.set(cordon_annotation, format_time(now));
  if (mark == RepairMark::repairing && annotation(node, stage_annotation).text().is("rebooting"))
    annotations.set(rebooted_annotation, annotation(node, kured_annotation));

  Strings guards = own_guards(node);
  const auto add_guard = [&](const std::string& guard) {
    if (!annotation(node, guard).is_null()) return;
    annotations.set(guard, "true");
    if (!contains(guards, guard)) guards.push_back(guard);
  };
  add_guard(autoscaler_guard);
  if (!node["metadata"]["labels"]["karpenter.sh/nodepool"].is_null()) add_guard(karpenter_guard);
  if (!guards.empty()) annotations.set(guards_annotation, join(guards, ","));
  return annotations;
}

Outcome set_cordon(Api& api, OwnNode& node, RepairMark mark, const std::string& cause) {
  const Cordon before = cordon_of(node.object());
  if (before == Cordon::foreign) return node.change(annotations_without_cordon(node.object()));
  Outcome outcome = node.change(annotations_with_cordon(node.object(), mark, cause, api.now()),
                                nested({"unschedulable"}, true));
  if (outcome && before == Cordon::none && mark != RepairMark::failed)
    api.post_event(false, "InfiniBandRepairPending",
                   "The node is cordoned for a repair, which waits for its jobs.");
  return outcome;
}

// kured and NVIDIA's operators add no cordon to a node that has one, and remove none afterwards. So
// ours stays for them, but no longer than a repair might have kept it, since their marks can stick.
std::string borrower_of_cordon(const Api& api, const Json& node) {
  const Duration longest = api.settings().drain_timeout + api.settings().reboot_timeout;
  const std::string since = annotation(node, cordon_annotation).text().or_empty();
  return since > format_time(api.now() - longest) ? maintainer_of(node) : "";
}

// The slot is freed last, so that the next node to take it already sees this node's failure.
Outcome mark_as_failed(Api& api, OwnNode& node, Fleet& fleet, const std::string& words) {
  const bool is_new =
      fleet.holds_slot() || repair_mark_of(node.object(), fleet) != RepairMark::failed;
  if (!is_new) return done;
  // If another node has listed this one as failed, no cause is recorded here yet.
  const std::string earlier =
      annotation(node.object(), failure_annotation)
          .text()
          .value_or("its repair failed; check the node, then run `ibmedic heal reset`");
  const std::string cause = printable(words.empty() ? earlier : words, 1000);
  if (Outcome set = set_cordon(api, node, RepairMark::failed, cause); !set) return set;
  if (Outcome listed = fleet.list_as_failed(cause); !listed) return listed;
  if (Outcome freed = fleet.free_slot(); !freed) return freed;
  api.post_event(true, "InfiniBandRepairFailed", "The node stays cordoned: " + cause);
  return done;
}

}  // namespace

bool may_have_entries(const Json& node) {
  // The first release took a slot under someone else's cordon, and wrote nothing on the node.
  return cordon_of(node) != Cordon::none || !annotation(node, stage_annotation).is_null() ||
         !annotation(node, cordon_annotation).is_null();
}

NodeRecord repair_record(const Json& node, const Fleet& fleet) {
  const RepairMark mark = repair_mark_of(node, fleet);
  const bool is_annotated = !annotation(node, stage_annotation).is_null() ||
                            !annotation(node, cordon_annotation).is_null();
  return {
      .marks = {.repair = mark},
      .holds_slot = fleet.holds_slot(),
      .is_overdue = fleet.is_overdue(),
      .has_leftovers = (fleet.holds_slot() && !needs_slot(mark)) ||
                       (mark == RepairMark::none && (is_annotated || fleet.is_listed_as_failed()))};
}

Outcome add_repair_mark(Api& api, OwnNode& node, Fleet& fleet, const WantedMarks& wanted) {
  const RepairMark mark = wanted.marks.repair;
  if (needs_slot(mark) && wanted.slot_length) {
    if (annotation(node.object(), stage_annotation).is_null() &&
        cordon_of(node.object()) != Cordon::ours) {
      if (Outcome noted = node.change(nested({stage_annotation}, "none")); !noted) return noted;
    }
    if (Outcome held = fleet.hold_slot(*wanted.slot_length); !held) return held;
  }
  // Without a slot a node can keep the mark that it has, or fail, but gets no new cordon.
  const RepairMark present = repair_mark_of(node.object(), fleet);
  if (!fleet.holds_slot() &&
      (present == RepairMark::none || (needs_slot(mark) && !needs_slot(present))))
    return Error{Cause::denied, "the node holds no repair slot"};

  if (mark == RepairMark::failed) return mark_as_failed(api, node, fleet, wanted.failure);
  if (Outcome set = set_cordon(api, node, mark, ""); !set) return set;
  return fleet.unlist_as_failed();
}

Outcome remove_repair_mark(Api& api, OwnNode& node, Fleet& fleet) {
  const NodeRecord record = repair_record(node.object(), fleet);
  if (record.marks.repair == RepairMark::none && !record.has_leftovers) return done;
  const bool is_ours = cordon_of(node.object()) == Cordon::ours;
  const std::string maintainer = is_ours ? borrower_of_cordon(api, node.object()) : "";
  const bool is_lent = !maintainer.empty();
  Outcome changed =
      is_lent ? node.change(Json::object({{stage_annotation, "none"}, {failure_annotation, {}}}))
              : node.change(annotations_without_cordon(node.object()),
                            is_ours ? nested({"unschedulable"}, Json()) : Json());
  if (!changed) return changed;
  if (is_ours && !is_lent) api.post_event(false, "InfiniBandRepairOver", "The node is uncordoned.");
  if (Outcome unlisted = fleet.unlist_as_failed(); !unlisted) return unlisted;
  if (Outcome freed = fleet.free_slot(); !freed) return freed;
  if (is_lent) return Error{Cause::denied, "the node stays cordoned while " + maintainer};
  return node.change(nested({stage_annotation}, Json()));
}

std::string why_cordon_stays(const Api& api, const Json& node) {
  if (cordon_of(node) != Cordon::ours) return {};
  const auto stage = annotation(node, stage_annotation).text();
  if (stage.is("draining") || stage.is("none")) return borrower_of_cordon(api, node);
  return fmt::format("its repair {}; check the node, then run `kubectl uncordon`",
                     stage.is("failed") ? "failed" : "has not been verified");
}

Outcome drop_cordon(OwnNode& node) {
  Json annotations = annotations_without_cordon(node.object());
  annotations.set(stage_annotation, Json());
  const bool is_ours = cordon_of(node.object()) == Cordon::ours;
  return node.change(annotations, is_ours ? nested({"unschedulable"}, Json()) : Json());
}

}  // namespace ibmedic::kubernetes
