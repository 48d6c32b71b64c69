#include "cluster/kubernetes/api.h"

#include <fmt/core.h>

namespace ibmedic::kubernetes {
namespace {

constexpr int most_conflicts = 8;

// A name from an answer becomes part of the next request's first line, so it must not be able to
// change that request.
bool is_plain_path(std::string_view path) {
  return !has_text(path, "/..") && std::all_of(path.begin(), path.end(), [](char letter) {
    return letter > ' ' && letter <= '~';
  });
}

bool has_metadata(const Json& object) {
  const Json metadata = object["metadata"];
  return metadata["name"].text() && metadata["resourceVersion"].text();
}

Error incomplete(std::string_view path, std::string_view part) {
  return failure(
      printable(fmt::format("the API server's answer for {} lacks {}", path, part), 500));
}

}  // namespace

Json nested(std::initializer_list<std::string> path, const Json& value) {
  Json json = value;
  for (auto key = std::rbegin(path); key != std::rend(path); ++key)
    json = Json::object({{*key, json}});
  return json;
}

Outcome keep(Result<Json> answer, Json& object) {
  if (!answer) return answer.error();
  object = std::move(*answer);
  return done;
}

std::string Api::config_map_path(std::string_view name) const {
  return fmt::format("/api/v1/namespaces/{}/configmaps/{}", transport_.own_namespace(), name);
}

std::string Api::leases_path() const {
  return "/apis/coordination.k8s.io/v1/namespaces/" + transport_.own_namespace() + "/leases";
}

std::size_t Api::turn() const {
  return stable_hash(settings_.node_name + std::to_string(now_.time_since_epoch() / 1s));
}

Result<Json> Api::request(std::string_view method, const std::string& path, const Json& body) {
  status_ = 0;
  if (!is_plain_path(path)) return failure(quote(path) + " names no object of the API server");
  auto reply = transport_.send(method, path, body);
  if (!reply) return failure(reply.error().message);
  now_ = reply->server_time;
  asked_rest_ = reply->retry_after;
  if (reply->status / 100 == 2) return std::move(reply->body);
  // A proxy's 404 does not prove that an object is gone. The API server's own comes with a Status.
  if (reply->body["kind"].text().is("Status")) status_ = reply->status;
  const Cause cause = status_ == 404   ? Cause::absent
                      : status_ == 409 ? Cause::invalid
                                       : Cause::failed;
  return Error{cause, printable(fmt::format("the API server answers {} to {} {}: {}", reply->status,
                                            method, path, reply->body["message"].text().or_empty()),
                                500)};
}

Result<Json> Api::request_object(std::string_view method, const std::string& path,
                                 const Json& body) {
  auto object = request(method, path, body);
  if (object && !has_metadata(*object)) return incomplete(path, "its metadata");
  return object;
}

Result<Json> Api::get(const std::string& path) { return request_object("GET", path, {}); }

Result<std::vector<Json>> Api::list(const std::string& path) {
  auto page = list_page(path);
  if (!page) return page.error();
  return std::move(page->items);
}

Result<Api::Page> Api::list_page(const std::string& path) {
  const auto answer = request("GET", path, {});
  if (!answer) return answer.error();
  if (!(*answer)["items"].is_array()) return incomplete(path, "its items");
  auto items = (*answer)["items"].items();
  if (!std::all_of(items.begin(), items.end(), has_metadata))
    return incomplete(path, "an item's metadata");
  return Page{std::move(items), (*answer)["metadata"]["continue"].text().or_empty()};
}

Result<Json> Api::patch(const std::string& path, const Json& changes) {
  return request_object("PATCH", path, changes);
}

Result<Json> Api::patch_if_unchanged(const std::string& path, const Json& seen, Json changes) {
  Json metadata = changes["metadata"];
  metadata.set("resourceVersion", seen["metadata"]["resourceVersion"]);
  changes.set("metadata", metadata);
  return patch(path, changes);
}

Outcome Api::retry_conflicts(const std::function<Outcome()>& step) {
  for (int conflicts = 1;; ++conflicts) {
    Outcome outcome = step();
    if (outcome || outcome.error().cause != Cause::invalid || conflicts == most_conflicts)
      return outcome;
    transport_.back_off(50ms * conflicts);
  }
}

void Api::post_event(bool is_warning, std::string_view reason, const std::string& message) {
  if (!settings_.kubernetes.events) return;
  const std::string& node = settings_.node_name;
  const std::string time = format_time(now_);
  // Events about a node live in "default", and `kubectl describe` finds them by this uid.
  request("POST", "/api/v1/namespaces/default/events",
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

}  // namespace ibmedic::kubernetes
