#include "cluster/kubernetes/api.h"

#include <fmt/core.h>

#include <thread>

#include "cluster/cluster.h"
#include "host/host.h"
#include "host/net/http_request.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

constexpr Duration request_timeout = 10s;
constexpr std::size_t response_limit = 64 * mebibyte;
constexpr int most_conflicts = 8;

// A name from an answer becomes part of the next request's first line, so it must not be able to
// change that request.
bool is_plain_path(std::string_view path) {
  return !has_text(path, "/..") && std::all_of(path.begin(), path.end(), [](char letter) {
    return letter > ' ' && letter <= '~';
  });
}

std::string server_of_pod() {
  const std::string host = environment_variable("KUBERNETES_SERVICE_HOST").or_empty();
  if (host.empty()) return {};
  return (has_text(host, ":") ? "[" + host + "]" : host) + ":" +
         environment_variable("KUBERNETES_SERVICE_PORT").value_or("443");
}

std::string host_and_port(std::string_view server) {
  if (server.starts_with("https://")) server.remove_prefix(8);
  if (server.ends_with('/')) server.remove_suffix(1);
  const bool has_port = !server.ends_with(']') && has_text(server, ":");
  return std::string(server) + (has_port ? "" : ":443");
}

}  // namespace

Json nested(std::initializer_list<std::string> path, const Json& value) {
  Json json = value;
  for (auto key = std::rbegin(path); key != std::rend(path); ++key)
    json = Json::object({{*key, json}});
  return json;
}

std::string KubernetesApi::own_namespace() const {
  return std::string(
      trim(read_own_file(settings_.kubernetes.credentials + "/namespace", attribute_limit)
               .value_or("ibmedic")));
}

std::string KubernetesApi::config_map_path(std::string_view name) const {
  return fmt::format("/api/v1/namespaces/{}/configmaps/{}", own_namespace(), name);
}

std::string KubernetesApi::leases_path() const {
  return "/apis/coordination.k8s.io/v1/namespaces/" + own_namespace() + "/leases";
}

// Kubernetes's client for C needs libcurl and is not in Debian 12, and we make only a few kinds of
// request.
Result<Json> KubernetesApi::request(std::string_view method, const std::string& path,
                                    std::string_view type, const Json& body) {
  if (!is_plain_path(path)) return failure(quote(path) + " names no object of the API server");
  const KubernetesSettings& own = settings_.kubernetes;
  const std::string server = own.api_server.empty() ? server_of_pod() : own.api_server;
  if (server.empty())
    return failure("this is no pod, and cluster.kubernetes.api_server is not set");
  const auto token = read_own_file(own.credentials + "/token", 16 * attribute_limit);
  if (!token) return failure(token.error().message);
  const auto response = send_request(
      {.server = host_and_port(server),
       .ca_file = own.credentials + "/ca.crt",
       .method = std::string(method),
       .target = path,
       .headers = {"Authorization: Bearer " + std::string(trim(*token)), "Accept: application/json",
                   "User-Agent: ibmedic", "Content-Type: application/" + std::string(type)},
       .body = body.is_null() ? "" : body.dump(),
       .timeout = request_timeout,
       .body_limit = response_limit});
  if (!response) return failure("the API server at " + server + ": " + response.error().message);
  now_ = response->date.value_or(system_now().wall);
  asked_rest_ = response->retry_after;
  auto json = Json::parse(response->body);
  if (response->status / 100 == 2 && json) return json;
  const Cause cause = response->status == 404   ? Cause::absent
                      : response->status == 409 ? Cause::invalid
                                                : Cause::failed;
  return Error{cause,
               printable(fmt::format("the API server answers {} to {} {}: {}", response->status,
                                     method, path, json.or_empty()["message"].text().or_empty()),
                         500)};
}

Result<Json> KubernetesApi::get(const std::string& path) {
  return request("GET", path, "json", {});
}

// This is a strategic merge, because a plain merge would replace the node's whole list of
// conditions.
Result<Json> KubernetesApi::patch_status(const Json& patch) {
  return request("PATCH", node_path() + "/status", "strategic-merge-patch+json", patch);
}

Result<Json> KubernetesApi::patch(const std::string& path, const Json& seen, Json changes) {
  Json metadata = changes["metadata"].is_null() ? Json::object() : changes["metadata"];
  metadata.set("resourceVersion", seen["metadata"]["resourceVersion"]);
  changes.set("metadata", metadata);
  return request("PATCH", path, "merge-patch+json", changes);
}

Outcome KubernetesApi::change(const std::string& path, const Edit& edit) {
  for (int conflicts = 1;; ++conflicts) {
    const auto object = get(path);
    if (!object) return object.error();
    const Json changes = edit(*object);
    if (changes.is_null()) return done;
    const auto written = patch(path, *object, changes);
    if (written) return done;
    if (written.error().cause != Cause::invalid || conflicts == most_conflicts)
      return written.error();
    std::this_thread::sleep_for(jittered(50ms * conflicts));
  }
}

void KubernetesApi::post_event(bool is_warning, std::string_view reason,
                               const std::string& message) {
  if (!settings_.kubernetes.events) return;
  const std::string& node = settings_.node_name;
  const std::string time = format_time(now_);
  // Events about a node live in "default", and `kubectl describe` finds them by this uid.
  request("POST", "/api/v1/namespaces/default/events", "json",
          Json::object(
              {{"metadata", nested({"generateName"}, node + ".ibmedic-")},
               {"involvedObject", Json::object({{"kind", "Node"}, {"name", node}, {"uid", node}})},
               {"source", Json::object({{"component", "ibmedic"}, {"host", node}})},
               {"type", is_warning ? "Warning" : "Normal"},
               {"reason", reason},
               {"message", printable(message, 1000)},
               {"firstTimestamp", time},
               {"lastTimestamp", time},
               {"count", 1}}));
}

}  // namespace ibmedic
