#include "collectors/readiness/pci_tree.h"

#include <tuple>

#include "collectors/node/pci_values.h"

namespace ibmedic {
namespace {

// How near two PCI functions are. The higher its rank, the nearer they are.
struct Nearness {
  std::size_t shared_bridges = 0;
  bool shares_host_bridge = false;
  bool shares_numa_node = false;

  Nearness() = default;
  Nearness(const PciPlace& one, const PciPlace& other)
      : shared_bridges(one.bridges_shared_with(other)),
        shares_host_bridge(!one.host_bridge.empty() && one.host_bridge == other.host_bridge),
        shares_numa_node(!one.numa_node.empty() && one.numa_node == other.numa_node) {}

  auto rank() const { return std::tuple(shared_bridges, shares_host_bridge, shares_numa_node); }
  GpuPath path() const {
    if (shared_bridges > 0) return GpuPath::pcie_switch;
    return shares_host_bridge ? GpuPath::root_complex : GpuPath::system;
  }
};

// Traffic turns round at the last bridge that both are behind, so those above it are off the path.
Strings bridges_between(const PciPlace& card, const PciPlace& gpu) {
  const auto shared = static_cast<std::ptrdiff_t>(card.bridges_shared_with(gpu));
  Strings bridges(card.bridges.rbegin(), card.bridges.rend() - (shared - 1));
  bridges.insert(bridges.end(), gpu.bridges.begin() + shared, gpu.bridges.end());
  return bridges;
}

}  // namespace

PciPlace PciPlace::of(const std::string& address, std::string_view link_target) {
  PciPlace place{.address = address, .bridges = bridges_in(link_target)};
  std::reverse(place.bridges.begin(), place.bridges.end());
  for (const std::string_view step : split(link_target, '/')) {
    if (step.starts_with("pci") && has_text(step, ":")) place.host_bridge = step;
  }
  return place;
}

std::size_t PciPlace::bridges_shared_with(const PciPlace& other) const {
  const auto ends =
      std::mismatch(bridges.begin(), bridges.end(), other.bridges.begin(), other.bridges.end());
  return static_cast<std::size_t>(ends.first - bridges.begin());
}

std::map<std::string, GpuAffinity> find_gpu_affinities(const std::vector<PciPlace>& cards,
                                                       const std::vector<PlacedGpu>& gpus) {
  std::map<std::string, GpuAffinity> affinities;
  if (gpus.empty()) return affinities;
  for (const PciPlace& card : cards) {
    Nearness best;
    for (const PlacedGpu& each : gpus) {
      if (const Nearness nearness(card, each.place); nearness.rank() > best.rank()) best = nearness;
    }
    GpuAffinity& affinity = affinities[card.address];
    affinity.path = best.path();
    bool is_first_choice = false;
    for (const PlacedGpu& each : gpus) {
      if (Nearness(card, each.place).rank() != best.rank()) continue;
      affinity.gpus.push_back(each.gpu);
      if (best.shared_bridges > 0)
        affinity.bridges[each.gpu.address] = bridges_between(card, each.place);
      is_first_choice |= std::none_of(cards.begin(), cards.end(), [&](const PciPlace& other) {
        return Nearness(other, each.place).rank() > best.rank();
      });
    }
    const bool tells_apart = affinity.gpus.size() < gpus.size() || gpus.size() == 1;
    affinity.serves = is_first_choice && (tells_apart || best.shared_bridges > 0);
  }
  return affinities;
}

}  // namespace ibmedic
