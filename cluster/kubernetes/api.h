#pragma once

#include <functional>

#include "base/json.h"
#include "cluster/settings.h"

namespace ibmedic {

// The API server, as the pod's service account. The token and the CA are read for every request,
// since the kubelet replaces them.
class KubernetesApi {
 public:
  // What to merge into the object as it is; null to leave it alone.
  using Edit = std::function<Json(const Json& object)>;

  explicit KubernetesApi(ClusterSettings settings) : settings_(std::move(settings)) {}

  std::string node_path() const { return "/api/v1/nodes/" + settings_.node_name; }
  // In the pod's own namespace.
  std::string config_map_path(std::string_view name) const;
  std::string leases_path() const;

  // Absent for a 404.
  Result<Json> get(const std::string& path);
  Result<Json> patch_status(const Json& patch);
  // Cause::invalid when the object is no longer `seen`.
  Result<Json> patch(const std::string& path, const Json& seen, Json changes);
  // Reads, edits and writes, again and again while others write in between.
  Outcome change(const std::string& path, const Edit& edit);
  // Nothing depends on an event, so none can fail.
  void post_event(bool is_warning, std::string_view reason, const std::string& message);

  // The server's clock at its last answer, so that no node's own clock decides a deadline.
  WallTime now() const { return now_; }
  Duration asked_rest() const { return asked_rest_; }

 private:
  Result<Json> request(std::string_view method, const std::string& path, std::string_view type,
                       const Json& body);
  std::string own_namespace() const;

  ClusterSettings settings_;
  WallTime now_{};
  Duration asked_rest_{};
};

// {"a": {"b": value}} for the path a, b.
Json nested(std::initializer_list<std::string> path, const Json& value);

}  // namespace ibmedic
