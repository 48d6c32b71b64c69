// A model of the API server, with the objects of the chart. It applies the admission policy's rules
// for nodes and Leases, and throws if the client breaks one.
#include <map>
#include <stdexcept>

#include "cluster/kubernetes/api.h"
#include "simulation/fake_scheduler.h"

namespace ibmedic::simulation {
namespace {

using kubernetes::nested;
using kubernetes::node_path;
using kubernetes::Reply;

constexpr const char* ledger_path = "/api/v1/namespaces/ibmedic/configmaps/ibmedic-fleet";
constexpr const char* taint_list_path = "/api/v1/namespaces/ibmedic/configmaps/ibmedic-taints";
constexpr std::string_view leases_path = "/apis/coordination.k8s.io/v1/namespaces/ibmedic/leases";
constexpr std::string_view pods_path = "/api/v1/pods?fieldSelector=spec.nodeName%3D";

// This is RFC 7386. It also serves for a node's status, whose only condition here is ours.
Json merged(const Json& object, const Json& patch) {
  if (!patch.is_object()) return patch;
  Json result = Json::object();
  const auto changes = patch.members();
  for (const auto& [key, value] : object.members()) {
    const auto is_named = [&name = key](const Json::Member& change) {
      return change.first == name;
    };
    if (std::none_of(changes.begin(), changes.end(), is_named)) result.set(key, value);
  }
  for (const auto& [key, value] : changes) {
    if (!value.is_null()) result.set(key, merged(object[key], value));
  }
  return result;
}

Json new_object(const std::string& name) {
  return Json::object({{"metadata", Json::object({{"name", name}, {"resourceVersion", "0"}})},
                       {"spec", Json::object()}});
}

Json list_of_one(const Json& item) {
  Json list = Json::array();
  list.push(item);
  return list;
}

class FakeKubernetes : public FakeScheduler {
 public:
  explicit FakeKubernetes(const ClusterPlan& plan) : now_(plan.now) {
    for (const std::string& name : plan.nodes) {
      objects_[node_path(name)] = new_object(name);
      nodes_[name] = {};
    }
    for (int slot = 0; slot < plan.slots; ++slot) {
      const std::string name = "ibmedic-slot-" + std::to_string(slot);
      leases_.push_back(std::string(leases_path) + "/" + name);
      objects_[leases_.back()] = new_object(name);
    }
    objects_[ledger_path] = new_object("ibmedic-fleet");
    objects_[taint_list_path] = new_object("ibmedic-taints");
  }

  std::unique_ptr<SchedulerClient> connect(const ClusterSettings& settings, Wire wire) override {
    const auto send = [this, sender = settings.node_name, wire = std::move(wire)](
                          std::string_view method, const std::string& path,
                          const Json& body) -> Result<Reply> {
      const Fate fate = wire.before_request();
      if (fate == Fate::lost_request) return failure("Connection refused");
      Reply reply = answer(sender, method, path, body);
      if (fate == Fate::lost_answer) return failure("Connection timed out");
      if (fate == Fate::garbled) reply.body = {};
      reply.server_time = std::chrono::floor<std::chrono::seconds>(now_());
      return reply;
    };
    return make_kubernetes_client(settings, {.send = send,
                                             .own_namespace = [] { return "ibmedic"; },
                                             .back_off = [](Duration /*length*/) {}});
  }

  void set_has_job(const std::string& node, bool has_job) override {
    nodes_.at(node).has_job = has_job;
  }

  void set_paused(bool paused) override {
    store(ledger_path, nested({"data", "paused"}, paused ? Json("true") : Json()));
  }

  bool drain_by_hand(const std::string& node) override {
    if (!nodes_.at(node).cordoned_by.empty()) return false;
    change_node(node, "kubectl", nested({"spec", "unschedulable"}, true));
    return true;
  }

  void resume_by_hand(const std::string& node) override {
    if (!nodes_.at(node).cordoned_by.empty())
      change_node(node, "kubectl", nested({"spec", "unschedulable"}, Json()));
  }

  bool takes_jobs(const std::string& node) const override {
    return nodes_.at(node).cordoned_by.empty() && !is_out_for_fault(node);
  }

  bool has_foreign_mark(const std::string& node) const override {
    return nodes_.at(node).cordoned_by == "kubectl";
  }

  bool holds_slot(const std::string& node) const override {
    return std::any_of(holders_.begin(), holders_.end(),
                       [&](const auto& slot) { return slot.second == node; });
  }

  bool is_out_for_fault(const std::string& node) const override {
    return nodes_.at(node).is_tainted;
  }

  std::string reason(const std::string& node) const override {
    const Json& object = objects_.at(node_path(node));
    if (nodes_.at(node).cordoned_by == "ibmedic") {
      const Json entry = objects_.at(ledger_path)["data"]["failed." + node];
      const Json notes = object["metadata"]["annotations"];
      if (const auto cause = notes["ibmedic/failure"].text()) return "failed: " + *cause;
      if (const auto cause = entry.text()) return "failed: " + *cause;
      return "repair: " + notes["ibmedic/repair"].text().or_empty();
    }
    if (!is_out_for_fault(node)) return {};
    const auto conditions = object["status"]["conditions"].items();
    return "fault: " + (conditions.empty() ? "" : conditions[0]["message"].text().or_empty());
  }

 private:
  // The simulation asks for these after every step, so they are kept beside the objects.
  struct NodeFacts {
    std::string cordoned_by;
    bool is_tainted = false;
    bool has_job = false;
  };

  static Reply refusal(int status, const char* message) {
    return {status, Json::object({{"kind", "Status"}, {"message", message}})};
  }

  static void require(bool holds, const std::string& path) {
    if (!holds) throw std::logic_error("the admission policy refuses a write to " + path);
  }

  const Json& store(const std::string& path, Json patch) {
    Json metadata = patch["metadata"];
    metadata.set("resourceVersion", std::to_string(++version_));
    patch.set("metadata", metadata);
    Json& object = objects_.at(path);
    return object = merged(object, patch);
  }

  const Json& change_node(const std::string& name, const std::string& manager, Json patch) {
    NodeFacts& facts = nodes_.at(name);
    for (const auto& [key, value] : patch["spec"].members()) {
      if (key == "taints") facts.is_tainted = !value.items().empty();
      if (key != "unschedulable" || value.is_null() == facts.cordoned_by.empty()) continue;
      // Whoever changes a field's value becomes its manager.
      facts.cordoned_by = value.is_null() ? "" : manager;
      Json fields = nested({"f:spec", "f:unschedulable"}, Json::object());
      if (manager == "ibmedic")
        fields.set("f:metadata", nested({"f:annotations", "f:ibmedic/cordoned"}, Json::object()));
      const Json entry = Json::object({{"manager", manager}, {"fieldsV1", fields}});
      Json metadata = patch["metadata"];
      metadata.set("managedFields", value.is_null() ? Json() : list_of_one(entry));
      patch.set("metadata", metadata);
    }
    return store(node_path(name), patch);
  }

  Reply answer_get(const std::string& path) const {
    if (const auto found = objects_.find(path); found != objects_.end())
      return {200, found->second};
    if (path.starts_with(pods_path))
      return {200, nodes_.at(path.substr(pods_path.size())).has_job ? one_pod_ : no_pods_};
    if (!path.starts_with(leases_path)) return refusal(404, "not found");
    const auto lease = [&](const std::string& each) { return objects_.at(each); };
    if (lease_list_.is_null()) lease_list_ = nested({"items"}, Json::array_of(leases_, lease));
    return {200, lease_list_};
  }

  Reply answer(const std::string& sender, std::string_view method, std::string path,
               const Json& body) {
    if (method == "GET") return answer_get(path);
    if (method == "POST") return {201, body};
    if (path.ends_with("/status")) path.resize(path.rfind('/'));
    const auto found = objects_.find(path);
    if (found == objects_.end()) return refusal(404, "not found");
    const auto version = body["metadata"]["resourceVersion"].text();
    if (version && version != found->second["metadata"]["resourceVersion"].text())
      return refusal(409, "the object has been modified");

    if (path.starts_with(node_path(""))) {
      require(path == node_path(sender), path);
      return {200, change_node(sender, "ibmedic", body)};
    }
    if (path.starts_with(leases_path)) {
      const auto holder = body["spec"]["holderIdentity"].text();
      require(holder.value_or(holders_[path]) == sender, path);
      holders_[path] = holder.or_empty();
      lease_list_ = {};
    }
    return {200, store(path, body)};
  }

  std::function<WallTime()> now_;
  std::map<std::string, Json> objects_;  // by path
  std::map<std::string, NodeFacts> nodes_;
  Strings leases_;
  std::map<std::string, std::string> holders_;  // by the Lease's path
  std::uint64_t version_ = 0;
  mutable Json lease_list_;
  Json no_pods_ = nested({"items"}, Json::array());
  Json one_pod_ = nested(
      {"items"}, list_of_one(merged(new_object("train"), nested({"metadata", "namespace"}, "ml"))));
};

}  // namespace

std::unique_ptr<FakeScheduler> make_fake_kubernetes(const ClusterPlan& plan) {
  return std::make_unique<FakeKubernetes>(plan);
}

}  // namespace ibmedic::simulation
