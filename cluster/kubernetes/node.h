#pragma once

#include "cluster/kubernetes/api.h"

// What a Node object says, and who has written it.
namespace ibmedic::kubernetes {

inline constexpr const char* taint_key = "ibmedic/unhealthy";
inline constexpr const char* cordon_annotation = "ibmedic/cordoned";
inline constexpr const char* failure_annotation = "ibmedic/failure";
// These two are set before the node enters itself in a shared object, and removed after it has left
// it. So the Node alone tells whether there is more to read, wherever a process was killed. The
// first stands for the list of tainted nodes, and the second for the slots and the ledger.
inline constexpr const char* listed_annotation = "ibmedic/listed";
inline constexpr const char* stage_annotation = "ibmedic/repair";
// It repeats kured's annotation once the reboot that this announced is over.
inline constexpr const char* rebooted_annotation = "ibmedic/rebooted";
inline constexpr const char* kured_annotation = "weave.works/kured-reboot-in-progress";

Json annotation(const Json& node, std::string_view key);
bool has_taint(const Json& node, std::string_view key);

enum class Cordon { none, ours, foreign };
Cordon cordon_of(const Json& node);

// Names the tool that is emptying the node and relies on a cordon for that, or is empty.
std::string maintainer_of(const Json& node);
// Gives NodeRecord::other_owner.
std::string other_owner_of(const Json& node);

// The node that we run on, or that `unmark` works on, as it was last read or written.
class OwnNode {
 public:
  explicit OwnNode(Api& api) : OwnNode(api, api.settings().node_name) {}
  OwnNode(Api& api, const std::string& name) : api_(api), path_(node_path(name)) {}

  const Json& object() const { return object_; }
  bool is_known() const { return !object_.is_null(); }
  void forget() { object_ = {}; }

  Outcome read();
  // Sets annotations and members of the spec, or removes those that are null. It sends nothing if
  // they are so already, and ends in a conflict if the node has changed since it was read.
  Outcome change(const Json& annotations, const Json& spec = {});
  Outcome change_status(const Json& status);

 private:
  Api& api_;
  std::string path_;
  Json object_;
};

}  // namespace ibmedic::kubernetes
