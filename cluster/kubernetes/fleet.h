#pragma once

#include "cluster/kubernetes/api.h"

namespace ibmedic::kubernetes {

// What the nodes share for repairs. Each slot is a Lease. One ConfigMap, the ledger, holds the
// fleet's pause, the nodes whose repair failed and the repair budgets.
class Fleet {
 public:
  explicit Fleet(Api& api) : api_(api), own_name_(api.settings().node_name) {}

  Outcome read();
  // Does the same, but takes a fleet that the chart has not installed for an empty one.
  Outcome read_if_installed();
  bool is_known() const { return !ledger_.is_null(); }
  void forget();

  // These tell of our own node, as it was last read or written.
  bool holds_slot() const { return own_slot().has_value(); }
  bool is_overdue() const;
  bool is_listed_as_failed() const;

  Result<bool> read_pause();
  // It writes nothing, but leaves out the entries that take_slot() would drop.
  Result<FleetCounts> read_counts();
  Result<bool> count_repair();

  // Takes a slot or renews ours. Cause::denied means that none is free.
  Outcome hold_slot(Duration length);
  Outcome free_slot();
  Outcome list_as_failed(const std::string& cause);
  Outcome unlist_as_failed();

 private:
  std::string ledger_path() const { return api_.config_map_path("ibmedic-fleet"); }
  std::optional<std::size_t> own_slot() const;
  bool is_overdue(const Json& lease) const;
  Json failure_entry(const std::string& node, const std::string& cause) const;
  Strings abandoned_among(const Strings& nodes, bool must_be_cordoned);
  Outcome drop_abandoned_failures();
  Outcome take_slot(Duration length);
  Outcome write_slot(std::size_t slot, const Json& changes);
  Outcome write_deadline(std::size_t slot, Duration length);

  Api& api_;
  std::string own_name_;
  std::vector<Json> leases_;
  Json ledger_;
};

}  // namespace ibmedic::kubernetes
