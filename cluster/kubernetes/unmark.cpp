#include "cluster/kubernetes/unmark.h"

#include "cluster/kubernetes/condition.h"
#include "cluster/kubernetes/repair_mark.h"
#include "cluster/kubernetes/taint.h"

namespace ibmedic::kubernetes {
namespace {

bool bears_a_mark(const Json& node) {
  const auto is_noted = [&](const char* key) { return !annotation(node, key).is_null(); };
  return has_taint(node, taint_key) || !health_condition_of(node).is_null() ||
         is_noted(listed_annotation) || is_noted(stage_annotation) || is_noted(cordon_annotation);
}

// The names are gathered before anything is written, since the token for the next page expires.
Result<Strings> list_marked_nodes(Api& api) {
  const std::string first_page = "/api/v1/nodes?limit=50";
  Strings names;
  std::string token;
  do {
    const auto page = api.list_page(token.empty() ? first_page : first_page + "&continue=" + token);
    if (!page) return page.error();
    for (const Json& node : page->items) {
      if (bears_a_mark(node)) names.push_back(node["metadata"]["name"].text().or_empty());
    }
    token = page->next;
  } while (!token.empty());
  return names;
}

Outcome unmark_once(const Api& api, OwnNode& node, UnmarkedNode& told) {
  if (Outcome read = node.read(); !read) return read;
  const Json& object = node.object();

  const bool was_tainted = has_taint(object, taint_key);
  if (Outcome dropped = drop_taint(node); !dropped) return dropped;
  if (was_tainted) told.removed.emplace_back("the taint");

  const bool was_cordoned = cordon_of(object) == Cordon::ours;
  told.kept_cordon = why_cordon_stays(api, object);
  if (told.kept_cordon.empty()) {
    if (Outcome dropped = drop_cordon(node); !dropped) return dropped;
    if (was_cordoned) told.removed.emplace_back("the cordon");
  }

  if (health_condition_of(object).is_null()) return done;
  Outcome dropped = drop_health_condition(node);
  if (dropped) told.removed.emplace_back("the condition");
  return dropped;
}

}  // namespace

Outcome unmark_nodes(const ClusterSettings& settings, const Transport& transport,
                     const std::function<void(const UnmarkedNode&)>& tell) {
  Api api(settings, transport);
  const auto names = list_marked_nodes(api);
  if (!names) return names.error();
  for (const std::string& name : *names) {
    UnmarkedNode told{.name = printable(name)};
    OwnNode node(api, name);
    told.outcome = api.retry_conflicts([&] { return unmark_once(api, node, told); });
    // A node that has been deleted meanwhile took its marks along.
    if (!told.outcome.absent()) tell(told);
  }
  return done;
}

}  // namespace ibmedic::kubernetes
