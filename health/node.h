#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "health/checks/list.h"
#include "health/history.h"

namespace ibmedic {

// An expectation, and where it came from.
template <class T>
struct Expected {
  T value{};
  std::string source;
};

struct SeenPort {
  const Device& device;
  const Port& port;
  const PortRecord& record;
  const CardModel* model;  // null where it is not known
  std::string subject;
  const FabricView* fabric;  // null where nothing past the port is looked at

  bool is_virtual() const { return model != nullptr && model->is_virtual; }
  std::string slot() const { return std::string(slot_of(identity_of(device))); }
  // The port's number on the card's bracket. In sysfs every mlx5 port is port 1 of a PCI function
  // of its own.
  unsigned connector() const;
  // Whether the two ports are the same connector on the same kind of card.
  bool is_like(const SeenPort& other) const;
  // Names the port, and the far end of its cable where that is known.
  std::string link() const {
    return fabric != nullptr && fabric->peer ? subject + " to " + fabric->peer->text() : subject;
  }
};

// Takes the size from the config, or else from the metadata service. It is empty when neither gives
// one.
std::string vm_size_of(const Snapshot& snapshot, const Expectations& expect);

// What the checks need to know of the healing journal.
struct RepairStatus {
  bool repair_awaits_reboot = false;
};

// What a check may look at: the snapshot, with the parts that are judged picked out.
struct Node {
  Node(const Snapshot& seen, const History& past, const HealthSettings& health,
       RepairStatus beside);

  const Snapshot& snapshot;
  const History& history;
  const HealthSettings& settings;
  const Expectations& expect;
  const Thresholds& limits;
  const RepairStatus repair;
  const Duration now;

  std::string vm_size;
  std::optional<VmSize> size_facts;
  std::optional<Expected<int>> expected_ports;
  std::optional<Expected<double>> expected_gbps;
  bool is_network_direct = false;
  bool is_driver_external = false;

  std::vector<SeenPort> ports;         // those of a judged link layer
  std::vector<SeenPort> other_ports;   // those of another
  std::vector<const Device*> devices;  // with a judged port, or with none that can be read
  std::vector<const PciFunction*> cards;

  // The check that is being judged, and the findings of those before it.
  const Check* check = nullptr;
  const std::vector<Finding>* findings = nullptr;
  // Whether an earlier check has found more than info.
  bool found(CheckId earlier) const;
  // Whether one of the `anywhere` causes in this check's row has been found.
  bool is_explained() const;
  // Whether one of its `on_subject` causes has been found on this subject.
  bool is_explained(std::string_view subject) const;

  bool in_boot_grace() const;
  const Device* device_on(const PciFunction& card) const;
  const PciFunction* card_of(const Device& device) const;
  // The device's name, or the address of a card that has none.
  std::string subject_of(const PciFunction& card) const;
  // Whether the card is known to have no RDMA device.
  bool is_unbound(const PciFunction& card) const;
  const SeenPort* port_under(const IpoibInterface& interface) const;

 private:
  void resolve_expectations();
  void pick_ports();
  bool has_cause(std::optional<std::string_view> subject) const;
  bool is_judged(const PciFunction& card) const;
};

}  // namespace ibmedic
