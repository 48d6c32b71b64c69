// The width and the speed of each link.
#include <fmt/core.h>

#include <tuple>

#include "cli/sweep/judgement.h"
#include "cli/sweep/names.h"

namespace ibmedic::sweep {
namespace {

// Links between switches are alike if their chips are. An adapter's link is like those of the same
// model and device name on its own switch, since racks and storage rails differ.
using LinkKind = std::tuple<unsigned, unsigned, std::size_t, std::string>;

LinkKind kind_of(const Subnet& subnet, const Link& link) {
  const SubnetNode& one = subnet.nodes[link.one.node];
  const SubnetNode& other = subnet.nodes[link.other.node];
  if (!one.is_switch) return {one.device_id, 0, 1 + link.other.node, adapter_name_of(one).device};
  return {std::min(one.device_id, other.device_id), std::max(one.device_id, other.device_id), 0,
          ""};
}

// The highest rate that more than half of the links of each kind reach.
std::map<LinkKind, double> usual_rates(const Subnet& subnet) {
  std::map<LinkKind, std::vector<double>> rates;
  for (const Link& link : subnet.links) {
    if (const auto rate = subnet.rate_of(link)) rates[kind_of(subnet, link)].push_back(rate->gbps);
  }
  std::map<LinkKind, double> usual;
  for (auto& [kind, list] : rates) {
    std::sort(list.begin(), list.end());
    usual[kind] = list[(list.size() - 1) / 2];
  }
  return usual;
}

struct BetterRate {
  double gbps = 0;
  std::string source;
  bool may_be_card_limit = false;
};

std::optional<BetterRate> better_rate(const Judgement& judgement, const Link& link,
                                      const Rate& rate, double usual) {
  const Subnet& subnet = judgement.subnet;
  if (const auto planned = judgement.planned.gbps.find(link.one);
      planned != judgement.planned.gbps.end()) {
    // FDR's lanes are rounded differently by different tools.
    if (planned->second > rate.gbps * 1.05)
      return {{planned->second, judgement.standards.plan->file + " has that rate"}};
    if (judgement.standards.plan->is_typed) return std::nullopt;
  }
  const auto& one = subnet.at(link.one).status;
  const auto& other = subnet.at(link.other).status;
  if (!one || !other) return std::nullopt;
  const Rate enabled = (one->link.enabled & other->link.enabled).best().or_empty();
  const Rate supported = (one->link.supported & other->link.supported).best().or_empty();
  if (enabled.gbps > rate.gbps) {
    // An HDR100 or NDR200 card may enable four lanes and its top speed, and can do only one at a
    // time.
    const bool is_half = enabled.gbps >= 200 && rate.gbps * 2 == enabled.gbps && rate.lanes > 1;
    return {{enabled.gbps, "both ends have enabled " + to_text(enabled),
             is_half && !subnet.is_switch(link.one) && usual <= rate.gbps}};
  }
  if (usual > rate.gbps && supported.gbps >= usual) return {{usual, "like links run at that rate"}};
  // Nobody builds a fabric of single lanes on purpose.
  if (rate.lanes == 1 && supported.lanes > 1)
    return {{rate.gbps * std::min(supported.lanes, 4), "both ends support more than 1X"}};
  return std::nullopt;
}

void note_training_ports(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  Strings ports;
  for (std::size_t node = 0; node < subnet.nodes.size(); ++node) {
    for (PortId id{node, 1}; id.port < subnet.nodes[node].ports.size(); ++id.port) {
      const SubnetPort& port = subnet.at(id);
      if (port.is_down() && port.status &&
          (port.status->physical_state == static_cast<int>(PhysicalState::training) ||
           port.status->physical_state == static_cast<int>(PhysicalState::error_recovery)))
        ports.push_back(subnet.words(id));
    }
  }
  if (!ports.empty())
    judgement.note("A cable is there, and its link is still training, at " + some_of(ports) + ".");
}

}  // namespace

void judge_rates(Judgement& judgement) {
  const Subnet& subnet = judgement.subnet;
  const std::map<LinkKind, double> usual = usual_rates(subnet);
  Strings at_half_rate;
  judgement.applies(check_id::of(CheckId::link_degraded));
  for (const Link& link : subnet.links) {
    const auto rate = subnet.rate_of(link);
    if (!rate || !subnet.at(link.one).status || !subnet.at(link.other).status)
      judgement.unknown(check_id::of(CheckId::link_degraded),
                        "an end of " + subnet.words(link) + " gave no rate");
    if (!rate) continue;
    const auto better = better_rate(judgement, link, *rate, usual.at(kind_of(subnet, link)));
    if (!better) continue;
    if (better->may_be_card_limit) {
      at_half_rate.push_back(subnet.nodes[link.one.node].name);
      continue;
    }
    judgement.report(
        {.check = check_id::of(CheckId::link_degraded),
         .severity = Severity::critical,
         .subject = subnet.subject(link.one),
         .observed = to_text(*rate),
         .expected = fmt::format("{:g} Gb/s ({})", better->gbps, better->source),
         .message = fmt::format("{} runs at {}, not {:g} Gb/s.", subnet.words(link), to_text(*rate),
                                better->gbps),
         .advice = fmt::format("{} If the rate is meant to be so, give it in a CSV for --expect.",
                               rate->lanes < 4
                                   ? "Lanes have dropped out: reseat or replace the cable."
                                   : "Check the cable's rating and the speeds that both ports have "
                                     "enabled.")});
  }
  if (!at_half_rate.empty()) {
    judgement.note(
        "Half of the rate that both ends have enabled is right only for an HDR100 or "
        "NDR200 card: " +
        some_of(at_half_rate) + ".");
  }
  note_training_ports(judgement);
}

}  // namespace ibmedic::sweep
