#include "cli/probe/hosts/rails.h"

namespace ibmedic::probing {
namespace {

std::vector<PortPair> match_by(std::string OfferedPort::*key, const OfferedPorts& leader,
                               const OfferedPorts& follower) {
  std::vector<PortPair> pairs;
  std::vector<bool> is_taken(follower.size());
  for (std::size_t own = 0; own < leader.size(); ++own) {
    for (std::size_t other = 0; other < follower.size(); ++other) {
      if (is_taken[other] || (leader[own].*key).empty() || leader[own].*key != follower[other].*key)
        continue;
      is_taken[other] = true;
      pairs.push_back({own, other});
      break;
    }
  }
  return pairs;
}

}  // namespace

std::vector<PortPair> match_rails(const OfferedPorts& leader, const OfferedPorts& follower) {
  const std::size_t most = std::min(leader.size(), follower.size());
  const auto by_slot = match_by(&OfferedPort::slot, leader, follower);
  // Each of two like hosts may lack another card.
  if (by_slot.size() == most || (most > 2 && by_slot.size() + 1 == most)) return by_slot;
  const auto by_name = match_by(&OfferedPort::name, leader, follower);
  if (by_name.size() == most) return by_name;
  std::vector<PortPair> by_order;
  for (std::size_t index = 0; index < most; ++index) by_order.push_back({index, index});
  return by_order;
}

std::vector<std::size_t> partners_in_order(std::size_t own, std::size_t host_count) {
  const std::size_t halfway = (host_count - 1) / 2;
  std::vector<std::size_t> partners;
  for (std::size_t step = 1; step < host_count; ++step) {
    const auto place = step == halfway && step > 1 ? partners.begin() + 1 : partners.end();
    partners.insert(place, (own + step) % host_count);
  }
  return partners;
}

}  // namespace ibmedic::probing
