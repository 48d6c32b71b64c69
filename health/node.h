#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "health/checks/list.h"
#include "health/history.h"
#include "health/port_scope.h"

namespace ibmedic {

// An expectation, and where it came from.
template <class T>
struct Expected {
  T value{};
  std::string source;
};

// The ports of one group, or those that are in none, and what is expected of them.
struct Pool {
  const PortGroup* group = nullptr;
  std::optional<Expected<int>> ports;
  std::optional<Expected<double>> gbps;
  Expected<std::vector<unsigned>> pkeys;

  bool is_ignored() const { return group != nullptr && group->ignore; }
  Severity most_severe() const {
    return group != nullptr ? group->severity.value_or(Severity::critical) : Severity::critical;
  }
  // The subject of a finding about the pool as a whole.
  std::string subject() const { return group != nullptr ? "group:" + group->name : "node"; }
  // Names a config key, such as "expect.ports" or "ports of the group compute".
  std::string key(std::string_view name) const;
};

// The port's number on the card's bracket. In sysfs every mlx5 port is port 1 of a PCI function of
// its own.
unsigned connector_at(std::string_view address, unsigned port);

struct SeenPort {
  const Device& device;
  const Port& port;
  const PortRecord& record;
  const CardModel* model;  // null where it is not known
  std::string subject;
  const FabricView* fabric;  // null where nothing past the port is looked at
  const Pool& pool;
  // Whether it is judged only because the node has no InfiniBand.
  bool is_unasked = false;

  const Expected<std::vector<unsigned>>& expected_pkeys() const { return pool.pkeys; }
  bool is_virtual() const { return model != nullptr && model->is_virtual; }
  std::string slot() const { return std::string(slot_of(identity_of(device))); }
  // A virtual function's address says nothing of its connector, so its port's number is taken.
  unsigned connector() const;
  // Whether the two ports are the same connector on the same kind of card.
  bool is_like(const SeenPort& other) const;
  // Names the port, and the far end of its cable where that is known.
  std::string link() const {
    return fabric != nullptr && fabric->peer ? subject + " to " + fabric->peer->text() : subject;
  }
};

struct PortAccounting;

// What the checks need to know of the healing journal.
struct RepairStatus {
  bool repair_awaits_reboot = false;
};

// What a check may look at: the snapshot, with the parts that are judged picked out.
struct Node {
  Node(const Snapshot& seen, const History& past, const HealthSettings& health,
       RepairStatus beside);
  // Its ports refer to its pools.
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() = default;

  const Snapshot& snapshot;
  const History& history;
  const HealthSettings& settings;
  const Expectations& expect;
  const Thresholds& limits;
  const RepairStatus repair;
  const Duration now;
  const PortScope scope;

  std::string vm_size;
  std::optional<VmSize> size_facts;
  std::vector<Pool> pools;  // one for each group, and then that of the other ports
  bool is_network_direct = false;
  bool is_driver_external = false;

  // These three hold the fabric's ports. Management functions are in none.
  std::vector<SeenPort> ports;          // those of a judged link layer
  std::vector<SeenPort> other_ports;    // those of another
  std::vector<SeenPort> ignored_ports;  // those of a group with `ignore`
  std::vector<const Device*> devices;   // with a judged port, or with none that can be read
  std::vector<const PciFunction*> cards;

  // The check that is being judged, and the findings of those before it. These are as severe as
  // they would be in no group, so that one explains the same whatever its group's `severity`.
  const Check* check = nullptr;
  const std::vector<Finding>* findings = nullptr;
  // Whether an earlier check has found more than info.
  bool found(CheckId earlier) const;
  // Whether one of the `anywhere` causes in this check's row has been found.
  bool is_explained() const;
  // Whether one of its `on_subject` causes has been found on this subject.
  bool is_explained(std::string_view subject) const;

  // Several checks ask for this, and `account_for_ports` makes it once.
  mutable std::shared_ptr<const PortAccounting> accounting;

  bool expects_ports() const;
  const Pool& pool_of(const PortGroup* group) const;
  // These are null where too little is known of the card to tell its group.
  const Pool* pool_of(const PortRecord& record) const;
  const Pool* pool_of_card(const std::string& identity) const;
  // Whether the port was judged when it was last up.
  bool was_judged(const PortRecord& record) const;
  // The most that a finding on this port, card or interface can be.
  Severity most_severe_on(const std::string& subject) const;

  bool in_boot_grace() const;
  const Device* device_on(const PciFunction& card) const;
  const PciFunction* card_of(const Device& device) const;
  // The device's name, or the address of a card that has none.
  std::string subject_of(const PciFunction& card) const;
  // Whether the card is known to have no RDMA device.
  bool is_unbound(const PciFunction& card) const;
  const SeenPort* port_under(const IpoibInterface& interface) const;
  // Those of `ports` that are the device's.
  std::span<const SeenPort> ports_of(const Device& device) const;

 private:
  void index_devices();
  void make_pools();
  void pick_ports();
  void expect_size();
  bool may_be_judged(const Device& device, const PciFunction* card, const CardModel* model) const;
  bool has_cause(std::optional<std::string_view> subject) const;
  bool is_judged(const PciFunction& card) const;

  // A hypervisor has a thousand devices, and several checks look one up for each card.
  std::map<std::string_view, const Device*> devices_by_address_;
  std::map<std::string_view, const Device*> devices_by_name_;
  std::vector<const Device*> devices_without_address_;
};

}  // namespace ibmedic
