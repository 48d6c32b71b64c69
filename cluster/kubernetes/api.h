#pragma once

#include <functional>

#include "base/json.h"
#include "cluster/settings.h"

namespace ibmedic {

// A client of the Kubernetes API server that acts as the pod's service account. The token and the
// CA are read for every request, since the kubelet replaces them.
class KubernetesApi {
 public:
  // Given the current object, returns the changes to merge into it, or null to leave it alone.
  using Edit = std::function<Json(const Json& object)>;

  explicit KubernetesApi(ClusterSettings settings) : settings_(std::move(settings)) {}

  std::string node_path() const { return "/api/v1/nodes/" + settings_.node_name; }
  // These two paths are in the pod's own namespace.
  std::string config_map_path(std::string_view name) const;
  std::string leases_path() const;

  // The result is absent if the server answers 404.
  Result<Json> get(const std::string& path);
  Result<Json> patch_status(const Json& patch);
  // Fails with Cause::invalid if someone has changed the object since it was read as `seen`.
  Result<Json> patch(const std::string& path, const Json& seen, Json changes);
  // Reads the object, edits it and writes it back. It starts over if someone else wrote in between.
  Outcome change(const std::string& path, const Edit& edit);
  // A failure to post is ignored, since nothing depends on an event.
  void post_event(bool is_warning, std::string_view reason, const std::string& message);

  // The time in the server's last answer. Deadlines use it, since the nodes' clocks may disagree.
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

// Wraps a value in objects: the path {"a", "b"} gives {"a": {"b": value}}.
Json nested(std::initializer_list<std::string> path, const Json& value);

}  // namespace ibmedic
