// In a fabric that is built in rails, each leaf takes the same adapter of every host.
#include <fmt/core.h>

#include "cli/sweep/judgement.h"
#include "cli/sweep/names.h"

namespace ibmedic::sweep {
namespace {

constexpr std::size_t fewest_adapters = 4;

struct RailCable {
  Link link;
  AdapterName adapter;
};

// Gives the device name that three quarters of a leaf's adapters have, for each leaf that has one.
// It is empty unless that holds for most leaves.
std::map<std::size_t, std::string> rails_of_leaves(const std::vector<RailCable>& cables) {
  std::map<std::size_t, std::map<std::string, std::size_t>> devices;
  for (const auto& [link, adapter] : cables) ++devices[link.other.node][adapter.device];
  std::map<std::size_t, std::string> rails;
  std::size_t leaves = 0;
  for (const auto& [leaf, counts] : devices) {
    std::size_t all = 0;
    for (const auto& [device, count] : counts) all += count;
    if (all < fewest_adapters) continue;
    ++leaves;
    for (const auto& [device, count] : counts) {
      if (4 * count >= 3 * all) rails[leaf] = device;
    }
  }
  if (2 * rails.size() <= leaves) rails.clear();
  return rails;
}

using RailCables = std::vector<const RailCable*>;

void report_host(Judgement& judgement, const std::string& host, const RailCables& astray,
                 const std::map<std::size_t, std::string>& rails) {
  const Subnet& subnet = judgement.subnet;
  Strings observed;
  Strings moves;
  for (const RailCable* cable : astray) {
    const std::string& rail = rails.at(cable->link.other.node);
    const std::string place = subnet.words(cable->link.other);
    observed.push_back(fmt::format("{} is at {}, among the {} of other hosts",
                                   cable->adapter.device, place, rail));
    const auto is_displaced = [&](const RailCable* other) { return other->adapter.device == rail; };
    moves.push_back(std::any_of(astray.begin(), astray.end(), is_displaced)
                        ? fmt::format("Plug the cable from {} into {}.", place, rail)
                        : fmt::format("Move the cable of {0} from {1} to a leaf of {0}.",
                                      cable->adapter.device, place));
  }
  judgement.report(
      {.check = check_id::miswired,
       .subject = host,
       .observed = join(observed, "; "),
       .expected = "one device name on each leaf (most leaves have that)",
       .message = fmt::format("{} has {}: {}.", host,
                              astray.size() > 1 ? "swapped rails" : "a cable on the wrong rail",
                              join(observed, "; ")),
       .advice = join(moves, " ") + " If the cables are right, the host numbers its "
                                    "adapters differently from the others."});
}

}  // namespace

void judge_rails(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  std::vector<RailCable> cables;
  for (const Link& link : subnet.links) {
    AdapterName adapter = adapter_name_of(subnet.nodes[link.one.node]);
    if (!adapter.device.empty() && subnet.is_switch(link.other))
      cables.push_back({link, std::move(adapter)});
  }
  const std::map<std::size_t, std::string> rails = rails_of_leaves(cables);
  std::set<std::string> rail_names;
  for (const auto& [leaf, device] : rails) rail_names.insert(device);
  if (rail_names.size() < 2) return;
  judgement.applies(check_id::miswired);

  std::map<std::string, std::set<std::string>> devices_of_host;
  for (const auto& [link, adapter] : cables) devices_of_host[adapter.host].insert(adapter.device);
  std::map<std::string, RailCables> astray;
  for (const RailCable& cable : cables) {
    const auto rail = rails.find(cable.link.other.node);
    // A storage or login node lacks the leaf's own device, and may be on any leaf.
    if (rail != rails.end() && rail->second != cable.adapter.device &&
        rail_names.contains(cable.adapter.device) &&
        devices_of_host[cable.adapter.host].contains(rail->second) &&
        !judgement.planned.settled_adapters.contains(cable.link.one.node))
      astray[cable.adapter.host].push_back(&cable);
  }
  for (const auto& [host, list] : astray) report_host(judgement, host, list, rails);
}

}  // namespace ibmedic::sweep
