#include "model/fabric.h"

#include <fmt/core.h>

#include "base/stored.h"
#include "model/counters.h"

namespace ibmedic {
namespace {

// This text is later shown without escaping, and a state file or a capture can hold anything, so it
// is made printable as it is loaded.
void describe_shown(Fields& fields, const char* key, std::string& text) {
  constexpr std::size_t limit = 1024;
  std::string stored = text;
  fields(key, stored);
  if (stored != text) text = printable(stored, limit);
}

}  // namespace

std::string Peer::text() const {
  return fmt::format("{} port {}", name.empty() ? guid : name, port);
}

bool AgentCounters::is_saturated(const std::string& name) const {
  const StandardCounter* counter = find_standard_counter(name);
  const auto value = values.find(name);
  return !wide_errors && counter != nullptr && value != values.end() &&
         value->second == counter->maximum();
}

std::string_view name_of(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::none: return "none";
    case Obstacle::not_asked: return "not_asked";
    case Obstacle::no_library: return "no_library";
    case Obstacle::no_umad: return "no_umad";
    case Obstacle::container_lacks_device: return "container_lacks_device";
    case Obstacle::no_permission: return "no_permission";
    case Obstacle::no_qp0: return "no_qp0";
    case Obstacle::needs_grh: return "needs_grh";
    case Obstacle::local_error: return "local_error";
    case Obstacle::no_answer: return "no_answer";
    case Obstacle::busy: return "busy";
    case Obstacle::link_down: return "link_down";
    case Obstacle::not_active: return "not_active";
    case Obstacle::unconfirmed: return "unconfirmed";
  }
  return {};
}

std::optional<bool> Survey::manager_up() const {
  if (obstacle != Obstacle::none) return std::nullopt;
  return manager && manager->is_master;
}

void describe(Fields& fields, Peer& peer) {
  describe_shown(fields, "name", peer.name);
  describe_shown(fields, "guid", peer.guid);
  fields("port", peer.port);
  fields("plane", peer.plane);
}

void describe(Fields& fields, SubnetManager& manager) {
  describe_shown(fields, "guid", manager.guid);
  fields("priority", manager.priority);
  fields("activity", manager.activity);
  fields("is_master", manager.is_master);
}

void describe(Fields& fields, AgentCounters& counters) {
  fields("values", counters.values);
  fields("wide_errors", counters.wide_errors);
}

void describe(Fields& fields, PeerAddress& address) {
  fields("lid", address.lid);
  fields("is_switch", address.is_switch);
  fields("is_nvidia", address.is_nvidia);
}

void describe(Fields& fields, Survey& survey) {
  fields("taken_at", survey.taken_at);
  fields("obstacle", survey.obstacle);
  describe_shown(fields, "reason", survey.reason);
  fields("own", survey.own);
  fields("peer_link", survey.peer_link);
  fields("peer_address", survey.peer_address);
  fields("peer_counters", survey.peer_counters);
  describe_shown(fields, "peer_reason", survey.peer_reason);
  fields("manager", survey.manager);
}

void describe(Fields& fields, FabricView& view) {
  fields("survey", view.survey);
  fields("peer", view.peer);
  fields("former_peer", view.former_peer);
  fields("peer_changes", view.peer_changes);
  describe_shown(fields, "master_guid", view.master_guid);
  fields("master_changes", view.master_changes);
}

}  // namespace ibmedic
