// Coordinates repairs through Kubernetes. Each repair slot is a Lease. One ConfigMap, the ledger,
// holds the fleet's pause, the nodes whose repair failed and the repair budgets.
#include "cluster/cluster.h"
#include "cluster/kubernetes/api.h"
#include "cluster/repair_limits.h"

namespace ibmedic {
namespace {

constexpr const char* cordon_mark = "ibmedic/cordoned";
constexpr const char* deadline_mark = "ibmedic/deadline";
constexpr std::string_view failed_prefix = "failed.";

struct Slot {
  Json lease;
  std::string holder;
  bool is_overdue = false;
};

struct Books {
  std::vector<Slot> slots;
  Json ledger;
};

bool is_job(const Json& pod, const Strings& ignored_namespaces) {
  const std::string phase = pod["status"]["phase"].text().or_empty();
  const auto owners = pod["metadata"]["ownerReferences"].items();
  const bool belongs_to_node = std::any_of(owners.begin(), owners.end(), [](const Json& owner) {
    return owner["kind"].text().is("DaemonSet") || owner["kind"].text().is("Node");
  });
  return phase != "Succeeded" && phase != "Failed" && !belongs_to_node &&
         !contains(ignored_namespaces, pod["metadata"]["namespace"].text().or_empty());
}

class KubernetesCoordinator : public Coordinator {
 public:
  explicit KubernetesCoordinator(const ClusterSettings& settings)
      : settings_(settings),
        api_(settings),
        node_(settings.node_name),
        ledger_path_(api_.config_map_path("ibmedic-fleet")) {}

  Answer look(bool disruptive) override {
    const auto books = read_books();
    return books ? refusal_by(*books, disruptive) : unreachable(books.error());
  }

  Answer drain() override {
    const auto books = read_books();
    if (!books) return unreachable(books.error());
    if (auto refusal = refusal_by(*books, true)) return refusal;
    if (own_slot(*books) == nullptr) {
      if (auto refusal = take_slot(*books)) return refusal;
    }
    if (const Outcome cordoned = cordon(); !cordoned) return unreachable(cordoned.error());

    const auto pods =
        api_.get("/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D" + node_);
    if (!pods) return unreachable(pods.error());
    Strings jobs;
    for (const Json& pod : (*pods)["items"].items()) {
      if (is_job(pod, settings_.kubernetes.ignore_namespaces))
        jobs.push_back(pod["metadata"]["namespace"].text().or_empty() + "/" +
                       pod["metadata"]["name"].text().or_empty());
    }
    return jobs.empty() ? Answer() : waiting_for("the pods " + some_of(jobs));
  }

  Answer begin(Duration length, bool is_hook) override {
    auto books = read_books();
    if (!books) return unreachable(books.error());
    const Slot* slot = own_slot(*books);
    if (slot == nullptr) return Refusal{{"fleet_slot", "the node's slot was taken from it"}};
    if (const Outcome held = hold(*slot, length); !held) return unreachable(held.error());

    // The fleet's limits are checked again on the very ledger that is updated. The write fails if
    // the ledger has changed, so a repair that is counted was also allowed.
    Answer refusal;
    const Outcome counted = api_.change(ledger_path_, [&](const Json& ledger) {
      books->ledger = ledger;
      refusal = refusal_by(*books, true);
      return refusal || !is_hook
                 ? Json()
                 : nested({"data", repairs_key()}, std::to_string(counts_in(*books).repairs + 1));
    });
    return counted ? refusal : unreachable(counted.error());
  }

  Outcome settle(ClaimStage stage) override {
    const auto books = read_books();
    if (!books) return books.error();
    const Slot* slot = own_slot(*books);
    if (stage == ClaimStage::rebooting)
      return slot != nullptr ? hold(*slot, settings_.reboot_timeout) : done;

    // The slot is freed last, so that the next node to take it already sees this node's failure.
    const bool failed = stage == ClaimStage::failed;
    if (Outcome marked = mark(node_, failed ? "its repair failed" : ""); !marked) return marked;
    if (Outcome opened = failed ? done : uncordon(); !opened) return opened;
    if (slot == nullptr) return done;
    const auto freed =
        api_.patch(path_of(*slot), slot->lease, nested({"spec", "holderIdentity"}, Json()));
    if (!freed) return freed.error();
    if (failed)
      api_.post_event(true, "InfiniBandRepairFailed",
                      "The node stays cordoned. See `ibmedic heal history`.");
    return done;
  }

  Duration drain_timeout() const override { return settings_.drain_timeout; }

 private:
  std::string repairs_key() const { return "repairs." + settings_.expectation; }
  std::string path_of(const Slot& slot) const {
    return api_.leases_path() + "/" + slot.lease["metadata"]["name"].text().or_empty();
  }

  // The Leases must be read before the ledger. A node records its failure before it frees its slot,
  // so in this order a free slot is never seen without the failure.
  Result<Books> read_books() {
    const auto leases = api_.get(api_.leases_path() + "?labelSelector=ibmedic/slot");
    if (!leases) return leases.error();
    Books books;
    for (const Json& lease : (*leases)["items"].items()) {
      const auto deadline =
          parse_signed(lease["metadata"]["annotations"][deadline_mark].text().or_empty());
      const std::string holder = lease["spec"]["holderIdentity"].text().or_empty();
      books.slots.push_back(
          {lease, holder,
           !holder.empty() && deadline && *deadline < api_.now().time_since_epoch() / 1s});
    }
    const auto ledger = api_.get(ledger_path_);
    if (!ledger) return ledger.error();
    books.ledger = *ledger;
    return books;
  }

  const Slot* own_slot(const Books& books) const {
    const auto found = std::find_if(books.slots.begin(), books.slots.end(),
                                    [&](const Slot& slot) { return slot.holder == node_; });
    return found == books.slots.end() ? nullptr : &*found;
  }

  FleetCounts counts_in(const Books& books) const {
    const Json data = books.ledger["data"];
    // A value that cannot be parsed is taken in the way that forbids a repair.
    FleetCounts counts{
        .paused = to_lower(data["paused"].text().value_or("false")) != "false",
        .repairs =
            parse_decimal(data[repairs_key()].text().value_or("0")).value_or(~std::uint64_t{0}),
        .budget = static_cast<std::uint64_t>(settings_.repair_budget)};
    if (const auto raised = data["budget." + settings_.expectation].text())
      counts.budget = parse_decimal(*raised).value_or(0);
    for (const auto& [key, value] : data.members()) {
      if (key.starts_with(failed_prefix)) counts.failed.push_back(key.substr(failed_prefix.size()));
    }
    for (const Slot& slot : books.slots) {
      Strings& list = slot.is_overdue ? counts.failed : counts.other_holders;
      if (!slot.holder.empty() && slot.holder != node_ && !contains(list, slot.holder))
        list.push_back(slot.holder);
    }
    return counts;
  }

  Answer refusal_by(const Books& books, bool disruptive) const {
    return fleet_refusal(settings_, counts_in(books), disruptive);
  }

  Outcome hold(const Slot& slot, Duration length) {
    std::string now = format_time(api_.now());
    now.insert(now.size() - 1, ".000000");
    Json changes = nested({"metadata", "annotations", deadline_mark},
                          std::to_string((api_.now() + length).time_since_epoch() / 1s));
    changes.set("spec", Json::object({{"holderIdentity", node_},
                                      {"renewTime", now},
                                      {"leaseDurationSeconds",
                                       std::clamp<std::int64_t>(length / 1s, 1, 1 << 30)}}));
    return api_.patch(path_of(slot), slot.lease, changes).then([](const Json& /*lease*/) {
      return Outcome(done);
    });
  }

  Answer take_slot(const Books& books) {
    for (int index = 0; index < std::min<int>(settings_.max_repairs, books.slots.size()); ++index) {
      const Slot& slot = books.slots[index];
      if (!slot.holder.empty() && !slot.is_overdue) continue;
      Outcome taken =
          slot.is_overdue ? mark(slot.holder, "it did not return from its repair") : done;
      if (taken) taken = hold(slot, settings_.drain_timeout + drain_margin);
      if (taken) return std::nullopt;
      if (taken.error().cause != Cause::invalid) return unreachable(taken.error());
    }
    return Refusal{{"fleet_slot", books.slots.empty()
                                      ? "the namespace has no Lease with the label ibmedic/slot"
                                      : "every slot is taken"}};
  }

  // Lists a node as failed in the ledger. An empty reason takes it off the list.
  Outcome mark(const std::string& node, const std::string& reason) {
    const std::string key = std::string(failed_prefix) + node;
    return api_.change(ledger_path_, [&](const Json& ledger) {
      if (ledger["data"][key].is_null() == reason.empty()) return Json();
      return nested({"data", key},
                    reason.empty() ? Json() : Json(format_time(api_.now()) + ": " + reason));
    });
  }

  static Json cordon_patch(const Json& value, const Json& mark) {
    Json changes = nested({"metadata", "annotations", cordon_mark}, mark);
    changes.set("spec", nested({"unschedulable"}, value));
    return changes;
  }

  // Our annotation is set only with our own cordon. A node that someone else has cordoned lacks it,
  // and so uncordon() leaves that node alone.
  Outcome cordon() {
    bool changed = false;
    Outcome outcome = api_.change(api_.node_path(), [&](const Json& node) {
      changed = !node["spec"]["unschedulable"].boolean().is(true);
      return changed ? cordon_patch(true, format_time(api_.now())) : Json();
    });
    if (outcome && changed)
      api_.post_event(false, "InfiniBandRepairPending",
                      "The node is cordoned for a repair, which waits for its jobs.");
    return outcome;
  }

  Outcome uncordon() {
    bool changed = false;
    Outcome outcome = api_.change(api_.node_path(), [&](const Json& node) {
      changed = !node["metadata"]["annotations"][cordon_mark].is_null();
      return changed ? cordon_patch(Json(), Json()) : Json();
    });
    if (outcome && changed)
      api_.post_event(false, "InfiniBandRepairOver", "The node is uncordoned.");
    return outcome;
  }

  ClusterSettings settings_;
  KubernetesApi api_;
  std::string node_;
  std::string ledger_path_;
};

}  // namespace

std::unique_ptr<Coordinator> make_kubernetes_coordinator(const ClusterSettings& settings) {
  return std::make_unique<KubernetesCoordinator>(settings);
}

}  // namespace ibmedic
