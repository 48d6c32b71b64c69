#include "cluster/kubernetes/condition.h"

#include <fmt/core.h>

#include <cctype>

namespace ibmedic::kubernetes {
namespace {

constexpr std::string_view condition_type = "InfiniBandHealthy";

std::string reason_of(const NodeCondition& condition) {
  if (condition.check.empty()) return condition.status == Status::ok ? "Healthy" : "CannotJudge";
  std::string reason;
  for (const std::string_view word : split(condition.check, '_')) {
    // The id comes from a state file, and so can be any text.
    if (word.empty()) continue;
    reason += static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
    reason += word.substr(1);
  }
  return reason;
}

}  // namespace

Json health_condition_of(const Json& node) {
  for (const Json& shown : node["status"]["conditions"].items()) {
    if (shown["type"].text().is(condition_type)) return shown;
  }
  return {};
}

Outcome drop_health_condition(OwnNode& node) {
  Json conditions = Json::array();
  conditions.push(Json::object({{"type", condition_type}, {"$patch", "delete"}}));
  return node.change_status(nested({"conditions"}, conditions));
}

std::string HealthCondition::message() const {
  return api_.settings().kubernetes.condition ? on_node()["message"].text().or_empty() : announced_;
}

std::string HealthCondition::summary() const {
  const std::string shown = message();
  const std::size_t colon = shown.find(": ");
  return colon == std::string::npos ? "" : printable(shown.substr(colon + 2), 1000);
}

Outcome HealthCondition::show(const NodeCondition& condition) {
  const bool is_wanted = api_.settings().kubernetes.condition;
  if (is_wanted && !node_.is_known()) {
    if (Outcome read = node_.read(); !read) return read;
  }
  const bool is_healthy = condition.status == Status::ok;
  const std::string status = is_healthy                            ? "True"
                             : condition.status == Status::unknown ? "Unknown"
                                                                   : "False";
  const std::string words = fmt::format("{}: {}", name_of(condition.status), condition.summary);
  const Json before = on_node();
  const std::string known = message();
  if (known == words && (!is_wanted || before["status"].text().is(status))) return done;

  if (is_wanted) {
    const Json now = format_time(api_.now());
    Json conditions = Json::array();
    conditions.push(
        Json::object({{"type", condition_type},
                      {"status", status},
                      {"reason", reason_of(condition)},
                      {"message", words},
                      {"lastHeartbeatTime", now},
                      {"lastTransitionTime",
                       before["status"].text().is(status) ? before["lastTransitionTime"] : now}}));
    if (Outcome written = node_.change_status(nested({"conditions"}, conditions)); !written)
      return written;
  }
  announced_ = words;
  if (!known.empty() || !is_healthy)
    api_.post_event(!is_healthy, "InfiniBand" + reason_of(condition), words);
  return done;
}

}  // namespace ibmedic::kubernetes
