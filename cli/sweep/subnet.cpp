#include "cli/sweep/subnet.h"

#include <fmt/core.h>

#include "model/counters.h"

namespace ibmedic::sweep {

std::uint64_t PortCounts::error(std::string_view name) const {
  const auto found = errors.find(std::string(name));
  return found == errors.end() ? 0 : found->second;
}

bool SubnetPort::has_link() const {
  return far || (status && status->state > static_cast<int>(PortState::down));
}

bool SubnetPort::is_active() const {
  return status && status->state >= static_cast<int>(PortState::active);
}

std::size_t Subnet::switch_count() const {
  return std::count_if(nodes.begin(), nodes.end(), [](const auto& node) { return node.is_switch; });
}

unsigned Subnet::lid_of(PortId id) const {
  const auto& status = address_of(id).status;
  return status ? status->lid : 0;
}

Reading<Rate> Subnet::rate_of(const Link& link) const {
  Reading<Rate> lowest;
  for (const PortId end : {link.one, link.other}) {
    const auto& status = at(end).status;
    if (!status || status->state <= static_cast<int>(PortState::down)) continue;
    const auto rate = status->link.active.best();
    if (rate && (!lowest || rate->gbps < lowest->gbps)) lowest = rate;
  }
  return lowest;
}

std::string Subnet::first_silence() const {
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (nodes[node].has_fallen_silent) return nodes[node].name;
    for (PortId id{node, 1}; id.port < nodes[node].ports.size(); ++id.port) {
      if (at(id).is_silent) return "what is behind " + words(id);
    }
  }
  return {};
}

std::string Subnet::subject(PortId id) const {
  return fmt::format("{}:{}", nodes[id.node].name, id.port);
}

std::string Subnet::words(PortId id) const {
  return fmt::format("{} port {}", nodes[id.node].name, id.port);
}

std::string Subnet::words(const Link& link) const {
  return words(link.one) + (link.one == link.other ? "" : " to " + words(link.other));
}

std::string Subnet::words(const Manager& manager) const {
  return manager.place ? nodes[manager.place->node].name : manager.guid;
}

const Strings& error_counter_names() {
  static const Strings names = [] {
    Strings list;
    for (const StandardCounter& counter : standard_counters()) {
      if (counter.is_error() && counter.bits < 64) list.emplace_back(counter.file);
    }
    return list;
  }();
  return names;
}

}  // namespace ibmedic::sweep
