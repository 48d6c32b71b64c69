#pragma once

#include "cluster/kubernetes/transport.h"

namespace ibmedic::kubernetes {

// Requests to the API server. An error is absent for a 404, and Cause::invalid for a conflict.
class Api {
 public:
  Api(ClusterSettings settings, Transport transport)
      : settings_(std::move(settings)), transport_(std::move(transport)) {}

  const ClusterSettings& settings() const { return settings_; }

  // These two paths are in the pod's own namespace.
  std::string config_map_path(std::string_view name) const;
  std::string leases_path() const;

  Result<Json> get(const std::string& path);
  Result<std::vector<Json>> list(const std::string& path);
  struct Page {
    std::vector<Json> items;
    std::string next;  // the value of `continue` that gives the next page; empty on the last
  };
  Result<Page> list_page(const std::string& path);
  // Merges the changes into the object, and returns the new one.
  Result<Json> patch(const std::string& path, const Json& changes);
  // Does the same, unless someone has changed the object since it was read as `seen`.
  Result<Json> patch_if_unchanged(const std::string& path, const Json& seen, Json changes);
  // Repeats the step, a few times at most, for as long as it ends in a conflict.
  Outcome retry_conflicts(const std::function<Outcome()>& step);
  // A failure to post is ignored, since nothing depends on an event.
  void post_event(bool is_warning, std::string_view reason, const std::string& message);

  // Whether the last request was for something that this installation lacks. The chart creates an
  // object, and grants access to it, only if its values need it.
  bool was_not_installed() const { return status_ == 403 || status_ == 404; }
  // The time in the server's last answer. Deadlines use it, since the nodes' clocks may disagree.
  WallTime now() const { return now_; }
  Duration asked_rest() const { return asked_rest_; }
  // Returns a number that differs between nodes and over time, to spread their looks over a list.
  std::size_t turn() const;

 private:
  Result<Json> request(std::string_view method, const std::string& path, const Json& body);
  Result<Json> request_object(std::string_view method, const std::string& path, const Json& body);

  ClusterSettings settings_;
  Transport transport_;
  int status_ = 0;
  WallTime now_{};
  Duration asked_rest_{};
};

inline std::string node_path(const std::string& name) { return "/api/v1/nodes/" + name; }

// Wraps a value in objects: the path {"a", "b"} gives {"a": {"b": value}}.
Json nested(std::initializer_list<std::string> path, const Json& value);

// Keeps what a request returned in `object`.
Outcome keep(Result<Json> answer, Json& object);

// Whether a write failed because a limit of the fleet refused it.
inline bool is_refusal(const Outcome& outcome) {
  return !outcome && outcome.error().cause == Cause::denied;
}

}  // namespace ibmedic::kubernetes
