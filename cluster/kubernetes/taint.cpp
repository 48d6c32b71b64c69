#include "cluster/kubernetes/taint.h"

#include <fmt/core.h>

namespace ibmedic::kubernetes {
namespace {

constexpr std::string_view taint_list = "ibmedic-taints";
// A younger entry is taken on trust, which saves a request on every node when all fail at once.
constexpr Duration trusted_age = 10min;

// A patch replaces the node's whole list of taints, so those that are not ours are written back.
Json taints_with_ours(const Json& node, bool wanted) {
  Json taints = Json::array();
  for (const Json& taint : node["spec"]["taints"].items()) {
    if (!taint["key"].text().is(taint_key)) taints.push(taint);
  }
  if (wanted) taints.push(Json::object({{"key", taint_key}, {"effect", "NoSchedule"}}));
  return nested({"taints"}, taints);
}

// A node that was deleted, or replaced by one of the same name, cannot remove its own entry. Each
// try looks at one entry only, so that its cost does not grow with the list.
std::optional<std::string> abandoned_entry(Api& api, const std::vector<Json::Member>& entries) {
  if (entries.empty()) return std::nullopt;
  const auto& [name, since] = entries[api.turn() % entries.size()];
  if (since.text().or_empty() > format_time(api.now() - trusted_age)) return std::nullopt;
  const auto other = api.get(node_path(name));
  const bool is_unmarked =
      other && !has_taint(*other, taint_key) && annotation(*other, listed_annotation).is_null();
  return other.absent() || is_unmarked ? std::optional(name) : std::nullopt;
}

}  // namespace

Outcome add_taint(Api& api, OwnNode& node) {
  if (has_taint(node.object(), taint_key)) return done;
  const ClusterSettings& settings = api.settings();
  const std::string path = api.config_map_path(taint_list);
  Json list;
  if (Outcome read = keep(api.get(path), list); !read) return read;

  Json data = nested({settings.node_name}, format_time(api.now()));
  const auto entries = list["data"].members();
  if (list["data"][settings.node_name].is_null() && std::ssize(entries) >= settings.max_excluded) {
    const auto abandoned = abandoned_entry(api, entries);
    if (!abandoned) {
      return Error{Cause::denied,
                   fmt::format("the node is not tainted, since {} are (cluster.max_excluded)",
                               settings.max_excluded)};
    }
    data.set(*abandoned, Json());
  }
  if (Outcome noted = node.change(nested({listed_annotation}, "true")); !noted) return noted;
  if (Outcome listed = keep(api.patch_if_unchanged(path, list, nested({"data"}, data)), list);
      !listed)
    return listed;
  return node.change({}, taints_with_ours(node.object(), true));
}

Outcome remove_taint(Api& api, OwnNode& node) {
  if (has_taint(node.object(), taint_key)) {
    Outcome removed =
        node.change(nested({listed_annotation}, "true"), taints_with_ours(node.object(), false));
    if (!removed) return removed;
  }
  if (annotation(node.object(), listed_annotation).is_null()) return done;
  const auto list = api.patch(api.config_map_path(taint_list),
                              nested({"data", api.settings().node_name}, Json()));
  if (!list && !api.was_not_installed()) return list.error();
  return node.change(nested({listed_annotation}, Json()));
}

Outcome drop_taint(OwnNode& node) {
  const Json& object = node.object();
  return node.change(nested({listed_annotation}, Json()),
                     has_taint(object, taint_key) ? taints_with_ours(object, false) : Json());
}

}  // namespace ibmedic::kubernetes
