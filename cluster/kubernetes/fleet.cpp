#include "cluster/kubernetes/fleet.h"

#include "cluster/kubernetes/node.h"

namespace ibmedic::kubernetes {
namespace {

constexpr const char* deadline_annotation = "ibmedic/deadline";
constexpr std::string_view failed_prefix = "failed.";
// How many other nodes of one list are read, to see whether they are still there.
constexpr std::size_t most_looks = 4;

std::string holder_of(const Json& lease) {
  return lease["spec"]["holderIdentity"].text().or_empty();
}

std::string failed_key(const std::string& node) { return std::string(failed_prefix) + node; }

Strings failed_in(const Json& ledger) {
  Strings nodes;
  for (const auto& [key, value] : ledger["data"].members()) {
    if (key.starts_with(failed_prefix)) nodes.push_back(key.substr(failed_prefix.size()));
  }
  return nodes;
}

// A value that cannot be parsed is taken in the way that forbids a repair.
FleetCounts limits_in(const Json& ledger, const ClusterSettings& settings) {
  const auto value = [&](const std::string& key, const std::string& usual) {
    const auto text = ledger["data"][key].text();
    return text.absent() ? usual : text.or_empty();
  };
  const std::string budget = std::to_string(settings.repair_budget);
  return {
      .paused = to_lower(value("paused", "false")) != "false",
      .repairs =
          parse_decimal(value("repairs." + settings.expectation, "0")).value_or(~std::uint64_t{0}),
      .budget = parse_decimal(value("budget." + settings.expectation, budget)).value_or(0)};
}

}  // namespace

void Fleet::forget() {
  leases_.clear();
  ledger_ = {};
}

// The Leases must be read before the ledger. A node records its failure before it frees its slot,
// so in this order a free slot is never seen without the failure.
Outcome Fleet::read() {
  forget();
  auto leases = api_.list(api_.leases_path() + "?labelSelector=ibmedic/slot");
  if (!leases) return leases.error();
  leases_ = std::move(*leases);
  return keep(api_.get(ledger_path()), ledger_);
}

Outcome Fleet::read_if_installed() {
  Outcome outcome = read();
  if (outcome || !api_.was_not_installed()) return outcome;
  ledger_ = Json::object();
  return done;
}

std::optional<std::size_t> Fleet::own_slot() const {
  for (std::size_t slot = 0; slot < leases_.size(); ++slot) {
    if (holder_of(leases_[slot]) == own_name_) return slot;
  }
  return std::nullopt;
}

bool Fleet::is_overdue(const Json& lease) const {
  const auto deadline = parse_signed(annotation(lease, deadline_annotation).text().or_empty());
  return deadline && *deadline < api_.now().time_since_epoch() / 1s;
}

bool Fleet::is_overdue() const {
  const auto slot = own_slot();
  return slot && is_overdue(leases_[*slot]);
}

bool Fleet::is_listed_as_failed() const {
  return !ledger_["data"][failed_key(own_name_)].is_null();
}

Result<bool> Fleet::read_pause() {
  const auto ledger = api_.get(ledger_path());
  if (!ledger) return ledger.error();
  return limits_in(*ledger, api_.settings()).paused;
}

// A node that is gone cannot remove its own entries, and a failure ends when someone uncordons the
// node. A node that cannot be read keeps its entry.
Strings Fleet::abandoned_among(const Strings& nodes, bool must_be_cordoned) {
  Strings abandoned;
  const std::size_t first = api_.turn();
  for (std::size_t look = 0; look < std::min(nodes.size(), most_looks); ++look) {
    const std::string& name = nodes[(first + look) % nodes.size()];
    const auto node = api_.get(node_path(name));
    if (node.absent() || (node && must_be_cordoned && cordon_of(*node) == Cordon::none))
      abandoned.push_back(name);
  }
  return abandoned;
}

Result<FleetCounts> Fleet::read_counts() {
  if (const Outcome outcome = read(); !outcome) return outcome.error();
  const ClusterSettings& settings = api_.settings();
  FleetCounts counts = limits_in(ledger_, settings);
  counts.failed = failed_in(ledger_);
  for (const Json& lease : leases_) {
    const std::string holder = holder_of(lease);
    Strings& list = is_overdue(lease) ? counts.failed : counts.other_holders;
    if (!holder.empty() && holder != own_name_ && !contains(list, holder)) list.push_back(holder);
  }
  // Other nodes are read only if their entries would stop this one.
  const auto thin_out = [&](Strings& nodes, int limit, bool must_be_cordoned) {
    if (std::ssize(nodes) < limit) return;
    for (const std::string& name : abandoned_among(nodes, must_be_cordoned))
      std::erase(nodes, name);
  };
  thin_out(counts.failed, settings.max_failures, true);
  thin_out(counts.other_holders, settings.max_repairs, false);
  return counts;
}

// The write fails if the ledger has changed, so a repair that is counted was within the budget.
Result<bool> Fleet::count_repair() {
  bool is_allowed = false;
  const Outcome counted = api_.retry_conflicts([&]() -> Outcome {
    Json ledger;
    if (Outcome outcome = keep(api_.get(ledger_path()), ledger); !outcome) return outcome;
    const FleetCounts counts = limits_in(ledger, api_.settings());
    is_allowed = counts.repairs < counts.budget;
    if (!is_allowed) return done;
    const Json changes = nested({"data", "repairs." + api_.settings().expectation},
                                std::to_string(counts.repairs + 1));
    return keep(api_.patch_if_unchanged(ledger_path(), ledger, changes), ledger);
  });
  if (!counted) return counted.error();
  return is_allowed;
}

Outcome Fleet::write_slot(std::size_t slot, const Json& changes) {
  Json& lease = leases_[slot];
  const std::string path = api_.leases_path() + "/" + lease["metadata"]["name"].text().or_empty();
  return keep(api_.patch_if_unchanged(path, lease, changes), lease);
}

Outcome Fleet::write_deadline(std::size_t slot, Duration length) {
  std::string now = format_time(api_.now());
  now.insert(now.size() - 1, ".000000");
  Json changes = nested({"metadata", "annotations", deadline_annotation},
                        std::to_string((api_.now() + length).time_since_epoch() / 1s));
  changes.set(
      "spec",
      Json::object({{"holderIdentity", own_name_},
                    {"renewTime", now},
                    {"leaseDurationSeconds", std::clamp<std::int64_t>(length / 1s, 1, 1 << 30)}}));
  return write_slot(slot, changes);
}

Json Fleet::failure_entry(const std::string& node, const std::string& cause) const {
  return nested({"data", failed_key(node)}, format_time(api_.now()) + ": " + cause);
}

Outcome Fleet::drop_abandoned_failures() {
  Json data;
  for (const std::string& name : abandoned_among(failed_in(ledger_), true))
    data.set(failed_key(name), Json());
  if (data.is_null()) return done;
  return keep(api_.patch_if_unchanged(ledger_path(), ledger_, nested({"data"}, data)), ledger_);
}

// The admission policy lets a pod free no slot but its own. So a slot that another node has
// abandoned is taken before a free one, and is freed when this repair ends.
Outcome Fleet::take_slot(Duration length) {
  if (Outcome dropped = drop_abandoned_failures(); !dropped) return dropped;
  const std::size_t usable = std::min<std::size_t>(api_.settings().max_repairs, leases_.size());
  Strings holders;
  for (std::size_t slot = 0; slot < usable; ++slot) {
    const std::string holder = holder_of(leases_[slot]);
    if (holder.empty()) continue;
    if (!is_overdue(leases_[slot])) {
      holders.push_back(holder);
      continue;
    }
    if (ledger_["data"][failed_key(holder)].is_null() && abandoned_among({holder}, true).empty()) {
      const Json entry = failure_entry(
          holder,
          "it did not return from its repair; check the node, then run `ibmedic heal reset`");
      if (Outcome listed = keep(api_.patch(ledger_path(), entry), ledger_); !listed) return listed;
    }
    return write_deadline(slot, length);
  }
  Strings candidates = abandoned_among(holders, false);
  candidates.emplace_back();
  for (const std::string& holder : candidates) {
    for (std::size_t slot = 0; slot < usable; ++slot) {
      if (holder_of(leases_[slot]) == holder) return write_deadline(slot, length);
    }
  }
  return Error{Cause::denied, leases_.empty()
                                  ? "the namespace has no Lease with the label ibmedic/slot"
                                  : "every slot is taken, by " + some_of(holders)};
}

Outcome Fleet::hold_slot(Duration length) {
  const auto slot = own_slot();
  return slot ? write_deadline(*slot, length) : take_slot(length);
}

Outcome Fleet::free_slot() {
  for (std::size_t slot = 0; slot < leases_.size(); ++slot) {
    if (holder_of(leases_[slot]) != own_name_) continue;
    if (Outcome freed = write_slot(slot, nested({"spec", "holderIdentity"}, Json())); !freed)
      return freed;
  }
  return done;
}

Outcome Fleet::list_as_failed(const std::string& cause) {
  if (is_listed_as_failed()) return done;
  const auto ledger = api_.patch(ledger_path(), failure_entry(own_name_, cause));
  return !ledger && api_.was_not_installed() && !holds_slot() ? done : keep(ledger, ledger_);
}

Outcome Fleet::unlist_as_failed() {
  if (!is_listed_as_failed()) return done;
  return keep(api_.patch(ledger_path(), nested({"data", failed_key(own_name_)}, Json())), ledger_);
}

}  // namespace ibmedic::kubernetes
