#include <fmt/core.h>

#include "base/words.h"
#include "health/check.h"
#include "health/checks/advice.h"
#include "health/checks/cable_words.h"

namespace ibmedic {
namespace {

// The highest rate that at least half of the like ports reach, so that one fast link does not
// make all the others slow.
double rate_of_like_ports(const Node& node, const SeenPort& seen) {
  std::vector<double> rates;
  for (const auto* list : {&node.ports, &node.ignored_ports}) {
    for (const SeenPort& other : *list) {
      if (other.is_like(seen) && is_link_up(other.port) && other.port.rate)
        rates.push_back(other.port.rate->gbps);
    }
  }
  std::sort(rates.begin(), rates.end());
  return rates[rates.size() / 2];
}

double highest_rate(const Node& node) {
  double highest = 0;
  for (const Device& device : node.snapshot.devices.or_empty()) {
    for (const Port& port : device.ports.or_empty())
      highest = std::max(highest, port.rate.or_empty().gbps);
  }
  return highest;
}

// One rate for ports of several kinds is that of the slowest kind. It accepts nothing about the
// faster ones.
bool is_meant_for_other_ports(const Node& node, const SeenPort& seen, double expected) {
  const auto is_that_slow = [&](const Port& port) {
    return is_link_up(port) && port.rate && port.rate->gbps <= expected;
  };
  for (const SeenPort& other : node.ports) {
    if (&other.pool == &seen.pool && !other.is_like(seen) && is_that_slow(other.port) &&
        rate_of_like_ports(node, other) <= expected)
      return true;
  }
  for (const Device& device : node.snapshot.devices.or_empty()) {
    const auto& ports = device.ports.or_empty();
    if (seen.pool.group == nullptr && device.role != DeviceRole::fabric &&
        std::any_of(ports.begin(), ports.end(), is_that_slow))
      return true;
  }
  return false;
}

std::optional<Expected<double>> rate_of_both_ends(const SeenPort& seen) {
  if (seen.fabric == nullptr) return std::nullopt;
  const Survey& survey = seen.fabric->survey;
  if (!survey.own || !survey.peer_link) return std::nullopt;
  const LinkModes& own = survey.own->link.enabled;
  const LinkModes& far = survey.peer_link->enabled;
  const Rate best = (own & far).best().or_empty();
  if (best.lanes != 1) return {{best.gbps, "both ends have enabled " + to_text(best)}};
  // Nobody builds a fabric of single lanes on purpose, so a link that is limited to 1X is judged by
  // the widths that the far end supports.
  const Rate possible =
      (own & LinkModes{survey.peer_link->supported.widths, far.speeds}).best().or_empty();
  return {{possible.gbps, possible.lanes > 1 ? "the far end has only 1X enabled, and supports more"
                                             : "both ends have enabled " + to_text(best)}};
}

// An HDR100 or NDR200 card may enable four lanes and its top speed, and can do only one at a time.
bool may_be_half_rate_card(const Rate& rate, double enabled_gbps) {
  return enabled_gbps >= 200 && rate.gbps * 2 == enabled_gbps && rate.lanes > 1;
}

struct FasterRate {
  Expected<double> rate;
  bool may_be_card_limit = false;
};

// The first reason to think that the link should be faster than it is.
std::optional<FasterRate> faster_rate(const Node& node, const SeenPort& seen, double highest) {
  const double gbps = seen.port.rate->gbps;
  const auto& expected = seen.pool.gbps;
  if (expected && expected->value > gbps) return {{*expected}};
  auto both = rate_of_both_ends(seen);
  if (both && both->value <= gbps) both.reset();
  // A port that is as fast as the node's fastest needs no comparison with the others, and most
  // ports are.
  const double usual = gbps < highest ? rate_of_like_ports(node, seen) : gbps;
  const bool is_settled = seen.record.accepted_gbps > 0 ||
                          (expected && ((usual <= gbps && !both) || usual <= expected->value ||
                                        !is_meant_for_other_ports(node, seen, expected->value)));
  const bool others_agree = seen.record.best_gbps > gbps || usual > gbps;
  if (both && !is_settled)
    return {{*both, !others_agree && may_be_half_rate_card(*seen.port.rate, both->value)}};
  if (seen.record.best_gbps > gbps)
    return {{{seen.record.best_gbps, "it has run at that rate before"}}};
  if (usual > gbps && !is_settled) return {{{usual, "like ports run at that rate"}}};
  return std::nullopt;
}

// Returns a sentence if the link runs at just the rate for which its cable is made.
std::string cable_as_limit(const CableView* cable, const Rate& rate) {
  for (const LinkEnd end : every(LinkEnd())) {
    if (cable == nullptr) break;
    const auto rating = cable->at(end).cable_rating.best();
    if (rating && rating->gbps == rate.gbps)
      return fmt::format("Its cable{} is the limit: it is made for {}.", module_words(*cable, end),
                         to_text(*rating));
  }
  return {};
}

void report_slow_link(const SeenPort& seen, const CableView* cable, const FasterRate& faster,
                      Verdict& verdict) {
  const Rate& rate = *seen.port.rate;
  const auto& [gbps, source] = faster.rate;
  std::string cause =
      rate.lanes == 1 || rate.lanes == 2
          ? "Lanes have dropped out: reseat or replace the cable."
          : "Check the cable's rating and the speeds that the switch port has enabled.";
  if (is_hosted(seen.device, seen.model) || is_software_device(seen.device))
    cause = advice_for_bad_link(seen);
  if (faster.may_be_card_limit)
    cause = "An HDR100 or NDR200 card can do no more. If it is not one: " + cause;
  const std::string limit = cable_as_limit(cable, rate);
  if (!limit.empty()) cause = fmt::format("Replace the cable with one for {:g} Gb/s.", gbps);
  std::string acceptance = fmt::format("run `ibmedic ack {}`", shell_word(seen.subject));
  if (seen.pool.gbps && source == seen.pool.gbps->source) {
    acceptance = "set " + seen.pool.key("rate_gbps") +
                 (seen.pool.group == nullptr ? ", or give the port a group of its own" : "");
  }
  verdict.report({.subject = seen.subject,
                  .observed = to_text(rate),
                  .expected = fmt::format("{:g} Gb/s ({})", gbps, source),
                  .message = fmt::format("{} runs at {}, not {:g} Gb/s.{}{}", seen.link(),
                                         to_text(rate), gbps, limit.empty() ? "" : " ", limit),
                  .advice = fmt::format("{} If the rate is meant to be so, {}.", cause, acceptance),
                  .at_most = faster.may_be_card_limit ? Severity::info : Severity::critical});
}

// Returns whether it reported the bond. A member that has an RDMA device of its own is judged as
// that device's port.
bool judge_bond(const Node& node, const SeenPort& seen, Verdict& verdict) {
  const Reading<Bond>& bond = seen.port.bond;
  if (bond.failed()) verdict.unknown(why_missing(bond.error(), "the bond of " + seen.subject));
  Strings down;
  for (const BondMember& member : bond.or_empty().members) {
    const auto is_its_port = [&](const SeenPort& other) {
      return &other != &seen && member.pci_address &&
             other.device.pci_address == member.pci_address;
    };
    if (std::any_of(node.ports.begin(), node.ports.end(), is_its_port)) continue;
    if (!member.has_link)
      verdict.unknown(why_missing(member.has_link.error(), "the state of " + member.name));
    if (member.has_link.is(false)) down.push_back(member.name);
  }
  if (down.empty()) return false;
  const std::size_t all = bond->members.size();
  verdict.report(
      {.subject = seen.subject,
       .observed = fmt::format("{} of {} up", all - down.size(), count_of(all, "member")),
       .expected = fmt::format("{} (the members of {})", all, bond->name),
       .message = fmt::format("{} runs on a part of the bond {}: {} {} no link.", seen.subject,
                              bond->name, join(down, ", "), down.size() == 1 ? "has" : "have"),
       .advice = "Check that member's cable at both ends, and its switch port. If it is meant to "
                 "be unused, take it out of the bond."});
  return true;
}

}  // namespace

void judge_link_degraded(const Node& node, Verdict& verdict) {
  // On a Network Direct VM, the rate that the driver reports is not the link's.
  if (node.is_network_direct) return;
  const auto expects_rate = [](const Pool& pool) { return pool.gbps.has_value(); };
  if (!node.snapshot.devices && std::any_of(node.pools.begin(), node.pools.end(), expects_rate))
    return verdict.blind(why_missing(node.snapshot.devices.error(), "the devices"));
  const double highest = highest_rate(node);
  for (const SeenPort& seen : node.ports) {
    const Port& port = seen.port;
    const bool has_no_physical_link =
        port.physical_state.is(PhysicalState{}) || port.link_layer.is(unknown_layer);
    if (!is_link_up(port) || has_no_physical_link) continue;
    verdict.applies();
    if (judge_bond(node, seen, verdict)) continue;
    if (!port.rate) {
      const std::string reason = why_missing(port.rate.error(), "the rate of " + seen.subject);
      seen.pool.gbps ? verdict.blind(reason) : verdict.unknown(reason);
      continue;
    }
    if (const auto faster = faster_rate(node, seen, highest)) {
      report_slow_link(seen, cable_of(node, seen), *faster, verdict);
    } else {
      verdict.sound(seen.subject);
    }
  }
}

}  // namespace ibmedic
