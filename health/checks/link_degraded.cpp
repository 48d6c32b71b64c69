#include <fmt/core.h>

#include "health/check.h"

namespace ibmedic {
namespace {

// The highest rate that at least half of the like ports reach, so that one fast link does not
// make all the others slow.
double rate_of_like_ports(const Node& node, const SeenPort& seen) {
  std::vector<double> rates;
  for (const SeenPort& other : node.ports) {
    if (other.is_like(seen) && is_link_up(other.port) && other.port.rate)
      rates.push_back(other.port.rate->gbps);
  }
  std::sort(rates.begin(), rates.end());
  return rates[rates.size() / 2];
}

double highest_rate(const Node& node) {
  double highest = 0;
  for (const SeenPort& seen : node.ports)
    highest = std::max(highest, seen.port.rate.or_empty().gbps);
  return highest;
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

// The first reason to think that the link should be faster than it is.
std::optional<Expected<double>> faster_rate(const Node& node, const SeenPort& seen,
                                            double highest) {
  const double gbps = seen.port.rate->gbps;
  if (node.expected_gbps && node.expected_gbps->value > gbps) return node.expected_gbps;
  const bool is_settled = node.expected_gbps || seen.record.accepted_gbps > 0;
  if (auto both = rate_of_both_ends(seen); !is_settled && both && both->value > gbps) return both;
  if (seen.record.best_gbps > gbps)
    return {{seen.record.best_gbps, "it has run at that rate before"}};
  // A port that is as fast as the node's fastest needs no comparison with the others, and most
  // ports are.
  if (is_settled || gbps >= highest) return std::nullopt;
  if (const double usual = rate_of_like_ports(node, seen); usual > gbps)
    return {{usual, "like ports run at that rate"}};
  return std::nullopt;
}

}  // namespace

void judge_link_degraded(const Node& node, Verdict& verdict) {
  // On a Network Direct VM, the rate that the driver reports is not the link's.
  if (node.is_network_direct) return;
  if (!node.snapshot.devices && node.expected_gbps)
    return verdict.blind(why_missing(node.snapshot.devices.error(), "the devices"));
  const double highest = highest_rate(node);
  for (const SeenPort& seen : node.ports) {
    const Port& port = seen.port;
    const bool has_no_physical_link = port.physical_state.is(PhysicalState{});
    if (!is_link_up(port) || has_no_physical_link) continue;
    verdict.applies();
    if (!port.rate) {
      const std::string reason = why_missing(port.rate.error(), "the rate of " + seen.subject);
      node.expected_gbps ? verdict.blind(reason) : verdict.unknown(reason);
      continue;
    }
    const auto faster = faster_rate(node, seen, highest);
    if (!faster) continue;
    const bool is_narrow = port.rate->lanes == 1 || port.rate->lanes == 2;
    verdict.report(
        {.subject = seen.subject,
         .observed = to_text(*port.rate),
         .expected = fmt::format("{:g} Gb/s ({})", faster->value, faster->source),
         .message = fmt::format("{} runs at {}, not {:g} Gb/s.", seen.link(), to_text(*port.rate),
                                faster->value),
         .advice = fmt::format(
             "{} If the rate is meant to be so, {}.",
             is_narrow
                 ? "Lanes have dropped out: reseat or replace the cable."
                 : "Check the cable's rating and the speeds that the switch port has enabled.",
             node.expected_gbps && faster->source == node.expected_gbps->source
                 ? "set expect.rate_gbps"
                 : "run `ibmedic ack " + seen.subject + "`")});
  }
}

}  // namespace ibmedic
