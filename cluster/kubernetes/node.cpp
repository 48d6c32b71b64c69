#include "cluster/kubernetes/node.h"

namespace ibmedic::kubernetes {
namespace {

// NVIDIA's network-operator and gpu-operator walk a node through an upgrade with these labels.
constexpr std::array<std::pair<const char*, const char*>, 2> upgrade_labels{
    {{"nvidia.com/ofed-driver-upgrade-state", "network-operator"},
     {"nvidia.com/gpu-driver-upgrade-state", "gpu-operator"}}};
constexpr std::array<std::string_view, 3> idle_upgrade_states{"", "upgrade-required",
                                                              "upgrade-done"};

constexpr std::array<std::pair<const char*, const char*>, 4> foreign_taints{
    {{"ToBeDeletedByClusterAutoscaler", "the cluster autoscaler is removing the node"},
     {"karpenter.sh/disrupted", "Karpenter is removing the node"},
     {"karpenter.sh/disruption", "Karpenter is removing the node"},
     {"karpenter.sh/rebooting", "Karpenter is rebooting the node"}}};

// Our annotation outlasts a `kubectl uncordon`, so it does not prove that a later cordon is ours.
// The server records who set each field, and we set the two together.
std::optional<std::string> foreign_cordon_manager(const Json& node) {
  for (const Json& entry : node["metadata"]["managedFields"].items()) {
    const Json fields = entry["fieldsV1"];
    if (!fields["f:spec"]["f:unschedulable"].is_null() &&
        fields["f:metadata"]["f:annotations"][std::string("f:") + cordon_annotation].is_null())
      return printable(entry["manager"].text().or_empty());
  }
  return std::nullopt;
}

// A reboot that our own repair has asked for does not count. kured's annotation outlasts the
// reboot, for good if the node asks for another.
bool is_claimed_by_kured(const Json& node) {
  const auto since = annotation(node, kured_annotation).text();
  return since && !annotation(node, stage_annotation).text().is("rebooting") &&
         !annotation(node, rebooted_annotation).text().is(*since);
}

Json differences(const Json& present, const Json& wanted) {
  Json changes;
  for (const auto& [key, value] : wanted.members()) {
    const Json old = present[key];
    if (old.is_null() != value.is_null() || (!old.is_null() && old.dump() != value.dump()))
      changes.set(key, value);
  }
  return changes;
}

}  // namespace

Json annotation(const Json& node, std::string_view key) {
  return node["metadata"]["annotations"][key];
}

bool has_taint(const Json& node, std::string_view key) {
  const auto taints = node["spec"]["taints"].items();
  return std::any_of(taints.begin(), taints.end(),
                     [&](const Json& taint) { return taint["key"].text().is(key); });
}

Cordon cordon_of(const Json& node) {
  if (!node["spec"]["unschedulable"].boolean().is(true)) return Cordon::none;
  return annotation(node, cordon_annotation).is_null() || foreign_cordon_manager(node)
             ? Cordon::foreign
             : Cordon::ours;
}

std::string maintainer_of(const Json& node) {
  if (is_claimed_by_kured(node))
    return std::string("kured is about to reboot the node (") + kured_annotation + ")";
  for (const auto& [label, owner] : upgrade_labels) {
    const std::string state = node["metadata"]["labels"][label].text().or_empty();
    if (!contains(idle_upgrade_states, state))
      return std::string(owner) + " is upgrading its driver (" + printable(state) + ")";
  }
  return {};
}

std::string other_owner_of(const Json& node) {
  if (std::string maintainer = maintainer_of(node); !maintainer.empty()) return maintainer;
  for (const auto& [key, words] : foreign_taints) {
    if (has_taint(node, key)) return words;
  }
  if (!node["metadata"]["deletionTimestamp"].is_null()) return "the node is being deleted";
  if (cordon_of(node) != Cordon::foreign) return {};
  const auto manager = foreign_cordon_manager(node);
  return "someone else has cordoned the node" + (manager ? ", with " + *manager : "");
}

Outcome OwnNode::read() {
  forget();
  auto node = api_.get(path_);
  if (node && !(*node)["spec"].is_object())
    return failure("the API server's answer for " + path_ + " lacks its spec");
  return keep(std::move(node), object_);
}

Outcome OwnNode::change(const Json& annotations, const Json& spec) {
  Json changes;
  if (const Json own = differences(object_["metadata"]["annotations"], annotations); !own.is_null())
    changes.set("metadata", nested({"annotations"}, own));
  if (const Json own = differences(object_["spec"], spec); !own.is_null()) changes.set("spec", own);
  if (changes.is_null()) return done;
  return keep(api_.patch_if_unchanged(path_, object_, changes), object_);
}

// Only the status of the answer is kept. The rest may show a cordon that the caller has not seen,
// and a later change would overwrite that without a conflict.
Outcome OwnNode::change_status(const Json& status) {
  const auto node = api_.patch(path_ + "/status", nested({"status"}, status));
  if (!node) {
    forget();
    return node.error();
  }
  object_.set("status", (*node)["status"]);
  return done;
}

}  // namespace ibmedic::kubernetes
