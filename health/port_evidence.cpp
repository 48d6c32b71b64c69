#include "health/port_evidence.h"

#include <fmt/core.h>

#include <set>

namespace ibmedic {
namespace {

struct LikePorts {
  const SeenPort* of = nullptr;
  std::size_t all = 0;
  std::size_t up = 0;

  bool mostly_up() const { return up * 2 >= all; }
};

// The ports of an ignored group are evidence for others, as they are with no config.
LikePorts like_ports_of(const Node& node, const SeenPort& seen) {
  LikePorts like{&seen};
  for (const auto* list : {&node.ports, &node.ignored_ports}) {
    for (const SeenPort& other : *list) {
      if (&other == &seen || !other.is_like(seen) || other.record.retired) continue;
      ++like.all;
      like.up += is_link_up(other.port) ? 1 : 0;
    }
  }
  return like;
}

}  // namespace

bool is_down(const SeenPort& seen) { return seen.port.state && !is_link_up(seen.port); }

bool has_fallen(const SeenPort& seen) {
  return is_down(seen) && !seen.record.retired && seen.port.link_layer.is(seen.record.up_as);
}

bool shows_use(const SeenPort& seen) {
  constexpr unsigned permissive_lid = 0xffff;
  const unsigned lid = seen.port.lid.value_or(0);
  return (lid != 0 && lid != permissive_lid) ||
         seen.port.counters.or_empty().find("port_rcv_packets").value_or(0) > 0;
}

// A port should be up if at least half of the like cards use theirs. A card with no link at all
// should have one as soon as any like card has, and then its likeliest port alone is suspected.
std::vector<PortAccounting::Blamed> suspects_by_like_ports(const Node& node) {
  std::vector<LikePorts> candidates;
  for (const SeenPort& seen : node.ports) {
    if (!is_down(seen) || seen.record.retired || has_fallen(seen)) continue;
    if (const LikePorts like = like_ports_of(node, seen); like.up > 0) candidates.push_back(like);
  }
  if (candidates.empty()) return {};
  std::stable_sort(candidates.begin(), candidates.end(), [](const auto& one, const auto& other) {
    return one.up * other.all > other.up * one.all;
  });
  std::set<std::string> slots_in_use;
  for (const SeenPort& seen : node.ports) {
    if (is_link_up(seen.port) || has_fallen(seen)) slots_in_use.insert(seen.slot());
  }
  std::vector<PortAccounting::Blamed> suspects;
  for (const LikePorts& like : candidates) {
    if (!slots_in_use.insert(like.of->slot()).second && !like.mostly_up()) continue;
    // Many an Ethernet server has a card without a cable, and nobody has called these a fabric.
    const bool is_doubtful = like.of->is_unasked && (like.up < 2 || !like.mostly_up());
    suspects.push_back(
        {like.of,
         fmt::format("the same port is up on {} of {}", like.up, count_of(like.all, "like card")),
         is_doubtful ? Severity::warning : Severity::critical});
  }
  return suspects;
}

}  // namespace ibmedic
