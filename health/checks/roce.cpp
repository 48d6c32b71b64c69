// Whether a RoCE port is set up to be reached.
#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

// The largest MTU of InfiniBand's that leaves room for the headers, as the kernel's iboe_get_mtu()
// has it; soft RoCE allows less for them. It is 0 where it is not known.
unsigned roce_mtu_of(const SeenPort& seen) {
  const unsigned headers = is_software_device(seen.device) ? 80 : 96;
  const auto& setup = seen.port.roce;
  if (!setup || !setup->is_roce || !setup->has_v2_address || !setup->mtu) return 0;
  unsigned mtu = 4096;
  while (mtu > 256 && mtu + headers > *setup->mtu) mtu /= 2;
  return mtu;
}

// Ports in no group may serve different networks, so only like ones are compared. Of two MTUs that
// are equally common, the higher is taken for the one that is meant.
unsigned usual_roce_mtu(const Node& node, const SeenPort& seen) {
  std::map<unsigned, int> counts;
  for (const SeenPort& other : node.ports) {
    if (&other.pool == &seen.pool && (seen.pool.group != nullptr || other.is_like(seen)))
      ++counts[roce_mtu_of(other)];
  }
  counts.erase(0);
  std::pair<int, unsigned> usual;
  for (const auto& [mtu, count] : counts) usual = std::max(usual, std::pair(count, mtu));
  return usual.second;
}

void judge_roce_mtu(const Node& node, const SeenPort& seen, Verdict& verdict) {
  const RoceSetup& setup = *seen.port.roce;
  if (!setup.mtu) return verdict.unknown("the MTU of " + seen.subject + " cannot be read");
  const unsigned own = roce_mtu_of(seen);
  const unsigned usual = usual_roce_mtu(node, seen);
  if (own == usual) return;
  const std::string others =
      seen.pool.group != nullptr ? "the group " + seen.pool.group->name : "the like ports";
  verdict.report(
      {.subject = seen.subject,
       .observed = fmt::format("a RoCE MTU of {}, from {} on {}", own, *setup.mtu, setup.interface),
       .expected = fmt::format("{} ({})", usual, others),
       .message = fmt::format("{} has a RoCE MTU of {}, against {} in {}.", seen.subject, own,
                              usual, others),
       .advice = fmt::format("Give {0} and its switch port the MTU of the others, as with `ip link "
                             "set {0} mtu BYTES`. If it is meant to differ, give the port a group "
                             "of its own.",
                             setup.interface),
       .comes_with_boot = true});
}

void judge_roce_address(const Node& node, const SeenPort& seen, Verdict& verdict) {
  const RoceSetup& setup = *seen.port.roce;
  if (setup.is_in_other_namespace)
    return verdict.unknown("the interface of " + seen.subject + " is in another network namespace");
  // These get their addresses with their pods or guests, or may never be meant for RoCE v2.
  const bool may_be_meant = setup.has_functions || (seen.is_unasked && seen.is_virtual()) ||
                            node.snapshot.readiness.or_empty().gives_pods_networks ||
                            (setup.has_v1_address && seen.device.driver.is("mlx4_core"));
  const std::string interface = setup.interface.empty() ? "its interface" : setup.interface;
  verdict.report(
      {.subject = seen.subject,
       .observed = setup.has_v1_address ? "only RoCE v1 has an address" : "no GID has an address",
       .expected = "a RoCE v2 GID with an address (an active RoCE port)",
       .message = seen.subject + " has no RoCE v2 GID with an address, so jobs cannot reach it.",
       .advice =
           setup.has_v1_address
               ? "Switch RoCE v2 on in the card's driver. A ConnectX-3 that is no Pro lacks it."
               : fmt::format("Give {} an IP address. If the port is not for RoCE, put it in "
                             "a port group with `ignore`.",
                             interface),
       .at_most = may_be_meant ? Severity::info : Severity::critical,
       .comes_with_boot = true});
}

}  // namespace

void judge_roce_config(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    const auto& setup = seen.port.roce;
    if (!seen.port.link_layer.is(ethernet_layer) || !seen.port.active() || node.is_network_direct ||
        (setup && !setup->is_roce) || node.is_explained(seen.subject))
      continue;
    verdict.applies();
    if (!setup) {
      verdict.unknown(why_missing(setup.error(), "the GIDs of " + seen.subject));
    } else if (setup->has_v2_address) {
      judge_roce_mtu(node, seen, verdict);
    } else {
      judge_roce_address(node, seen, verdict);
    }
  }
}

}  // namespace ibmedic
