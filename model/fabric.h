#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/link.h"

// What MADs tell about the far end of a port's cable and about the subnet manager.
namespace ibmedic {

// The far end of a cable: a switch's port, or another card's.
struct Peer {
  // The node's description. It is empty if the node did not answer that query.
  std::string name;
  std::string guid;
  unsigned port = 0;
  // Through which plane of a multi-plane card it was seen, or else 0. Each plane of one cable can
  // end at a chip with a GUID of its own.
  unsigned plane = 0;

  bool is_same_port(const Peer& other) const { return guid == other.guid && port == other.port; }
  std::string text() const;  // "leaf07 port 12"
};

struct SubnetManager {
  std::string guid;
  unsigned priority = 0;
  // A 32-bit count that rises while the manager works.
  std::uint64_t activity = 0;
  bool is_master = false;
};

// A port's counters as its performance agent gives them, under the names that sysfs uses.
struct AgentCounters {
  std::map<std::string, std::uint64_t> values;
  bool wide_errors = false;  // the error counters have 64 bits

  bool is_saturated(const std::string& name) const;
};
void describe(Fields& fields, AgentCounters& counters);

// Why a survey says nothing about the subnet manager.
enum class Obstacle {
  none,
  not_asked,
  no_library,
  no_umad,
  container_lacks_device,
  no_permission,
  no_qp0,
  needs_grh,
  local_error,
  no_answer,
  busy,
  link_down,
  not_active,
  unconfirmed
};
constexpr std::array<Obstacle, 14> every(Obstacle /*kind*/) {
  using enum Obstacle;
  return {none,          not_asked, no_library, no_umad,     container_lacks_device,
          no_permission, no_qp0,    needs_grh,  local_error, no_answer,
          busy,          link_down, not_active, unconfirmed};
}
std::string_view name_of(Obstacle obstacle);

// Where the far end's firmware can be asked.
struct PeerAddress {
  unsigned lid = 0;
  bool is_switch = false;
  bool is_nvidia = false;
};

// What one port's latest survey found.
struct Survey {
  Instant taken_at;
  Obstacle obstacle = Obstacle::not_asked;
  std::string reason;  // the obstacle, in words

  std::optional<PortStatus> own;
  std::optional<LinkAbilities> peer_link;
  std::optional<PeerAddress> peer_address;
  std::optional<AgentCounters> peer_counters;
  std::string peer_reason;  // why the far end gave no counters, if it was asked
  // The manager that answered at the port's SM LID, which need not be the master.
  std::optional<SubnetManager> manager;

  // Unset when there is no verdict.
  std::optional<bool> manager_up() const;
};

struct FabricView {
  Survey survey;
  // The members below are kept while the link is down, and across restarts and reboots.
  std::optional<Peer> peer;
  // A link that has come up again may lead somewhere else. Until a survey has told where, `peer` is
  // unset and the last known far end is here.
  std::optional<Peer> former_peer;
  std::uint64_t peer_changes = 0;
  std::string master_guid;
  std::uint64_t master_changes = 0;
};
void describe(Fields& fields, FabricView& view);

using Fabric = std::map<std::string, FabricView>;  // by the port's subject

}  // namespace ibmedic
