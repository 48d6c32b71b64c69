#include <fmt/core.h>

#include <cctype>
#include <random>

#include "cluster/cluster.h"
#include "cluster/kubernetes/api.h"

namespace ibmedic {
namespace {

constexpr std::string_view condition_type = "InfiniBandHealthy";
constexpr std::string_view taint_key = "ibmedic/unhealthy";

std::string reason_of(const NodeCondition& condition) {
  if (condition.check.empty()) return condition.status == Status::ok ? "Healthy" : "CannotJudge";
  std::string reason;
  for (const std::string_view word : split(condition.check, '_'))
    reason += static_cast<char>(std::toupper(word[0])) + std::string(word.substr(1));
  return reason;
}

bool is_ours(const Json& taint) { return taint["key"].text().is(taint_key); }

bool is_tainted(const Json& node) {
  const auto taints = node["spec"]["taints"].items();
  return std::any_of(taints.begin(), taints.end(), is_ours);
}

class KubernetesReporter : public Reporter {
 public:
  explicit KubernetesReporter(const ClusterSettings& settings)
      : settings_(settings), api_(settings) {}

  Outcome publish(const NodeCondition& condition) override {
    const auto node = api_.get(api_.node_path());
    if (!node) return node.error();
    Outcome told = tell(*node, condition);
    if (!condition.keeps_jobs_off || (!told && api_.asked_rest() > 0ms)) return told;
    const Outcome tainted = *condition.keeps_jobs_off ? taint(*node) : untaint(*node);
    return told ? tainted : told;
  }

  Duration asked_rest() const override { return api_.asked_rest(); }

 private:
  Outcome tell(const Json& node, const NodeCondition& condition) {
    const bool is_healthy = condition.status == Status::ok;
    const std::string status = is_healthy                            ? "True"
                               : condition.status == Status::unknown ? "Unknown"
                                                                     : "False";
    const std::string message = fmt::format("{}: {}", name_of(condition.status), condition.summary);
    Json before;
    for (const Json& shown : node["status"]["conditions"].items()) {
      if (shown["type"].text().is(condition_type)) before = shown;
    }
    const std::string known =
        settings_.kubernetes.condition ? before["message"].text().or_empty() : announced_;
    if (known == message && (!settings_.kubernetes.condition || before["status"].text().is(status)))
      return done;

    if (settings_.kubernetes.condition) {
      const Json now = format_time(api_.now());
      Json conditions = Json::array();
      conditions.push(Json::object(
          {{"type", condition_type},
           {"status", status},
           {"reason", reason_of(condition)},
           {"message", message},
           {"lastHeartbeatTime", now},
           {"lastTransitionTime",
            before["status"].text().is(status) ? before["lastTransitionTime"] : now}}));
      if (const auto written = api_.patch_status(nested({"status", "conditions"}, conditions));
          !written)
        return written.error();
    }
    announced_ = message;
    if (!known.empty() || !is_healthy)
      api_.post_event(!is_healthy, "InfiniBand" + reason_of(condition), message);
    return done;
  }

  // A patch replaces the node's whole list of taints, so those that are not ours are written back.
  Outcome set_taint(bool wanted) {
    return api_.change(api_.node_path(), [&](const Json& node) {
      if (is_tainted(node) == wanted) return Json();
      Json taints = Json::array();
      for (const Json& taint : node["spec"]["taints"].items()) {
        if (!is_ours(taint)) taints.push(taint);
      }
      if (wanted) taints.push(Json::object({{"key", taint_key}, {"effect", "NoSchedule"}}));
      return nested({"spec", "taints"}, taints);
    });
  }

  // A node enters itself in a shared ConfigMap before it sets its taint. Of two writes that race
  // only one succeeds, so the fleet never exceeds cluster.max_excluded.
  Outcome taint(const Json& node) {
    if (is_tainted(node)) return done;
    may_be_listed_ = true;
    bool is_full = false;
    const Outcome listed =
        api_.change(api_.config_map_path("ibmedic-taints"), [&](const Json& map) {
          const auto others = map["data"].members();
          is_full = false;
          if (!map["data"][settings_.node_name].is_null()) return Json();
          Json data = nested({settings_.node_name}, format_time(api_.now()));
          if (std::ssize(others) < settings_.max_excluded) return nested({"data"}, data);
          // The list is full. A deleted node cannot remove its own entry, so one entry is picked at
          // random, and is replaced if its node no longer exists.
          const std::string& other = others[std::random_device()() % others.size()].first;
          is_full = !api_.get("/api/v1/nodes/" + other).absent();
          data.set(other, Json());
          return is_full ? Json() : nested({"data"}, data);
        });
    if (listed && is_full)
      return failure(fmt::format("the node is not tainted, since {} are (cluster.max_excluded)",
                                 settings_.max_excluded));
    return listed ? set_taint(true) : listed;
  }

  Outcome untaint(const Json& node) {
    may_be_listed_ |= is_tainted(node);
    if (Outcome removed = is_tainted(node) ? set_taint(false) : done; !removed || !may_be_listed_)
      return removed;
    Outcome unlisted = api_.change(api_.config_map_path("ibmedic-taints"), [&](const Json& map) {
      return map["data"][settings_.node_name].is_null()
                 ? Json()
                 : nested({"data", settings_.node_name}, Json());
    });
    may_be_listed_ = !unlisted;
    return unlisted;
  }

  ClusterSettings settings_;
  KubernetesApi api_;
  std::string announced_;
  // An earlier process may have died after it listed the node and before it set the taint, or the
  // other way round when it removed them.
  bool may_be_listed_ = settings_.keep_jobs_off;
};

}  // namespace

std::unique_ptr<Reporter> make_kubernetes_reporter(const ClusterSettings& settings) {
  return std::make_unique<KubernetesReporter>(settings);
}

}  // namespace ibmedic
