// Azure's Linux agent, which gives the RDMA interfaces their addresses.
#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/ipoib.h"

namespace ibmedic {

void judge_agent_rdma_disabled(const Node& node, Verdict& verdict) {
  const auto& agent = node.snapshot.azure.or_empty().agent;
  if (agent.absent() || (!node.is_network_direct && !node.expect.ipoib.is_set())) return;
  if (!agent) return verdict.unknown(why_missing(agent.error(), "the agent's config"));
  verdict.applies();
  if (agent->rdma_enabled) return;

  const auto parents = working_parents(node);
  const bool set_up_otherwise =
      !node.is_network_direct && !parents.empty() &&
      std::all_of(parents.begin(), parents.end(), [&](const IpoibInterface* interface) {
        return has_address(node, *interface).is(true);
      });
  verdict.report(
      {.subject = "agent",
       .observed = "OS.EnableRDMA is off",
       .expected = fmt::format("OS.EnableRDMA=y ({})",
                               node.is_network_direct ? "Network Direct needs it" : "expect.ipoib"),
       .message = fmt::format(
           "Azure's agent does not set RDMA up: {} has no OS.EnableRDMA=y.{}", agent->path,
           set_up_otherwise ? " The interfaces have their addresses all the same." : ""),
       .advice = "Write OS.EnableRDMA=y, with no # before it and not as \"yes\". Restart the agent "
                 "while the node is idle: it can reboot the VM.",
       .at_most = set_up_otherwise ? Severity::info : Severity::critical});
}

void judge_agent_outdated(const Node& node, Verdict& verdict) {
  const Azure& azure = node.snapshot.azure.or_empty();
  if (!node.expect.ipoib.is_set() || (azure.agent.absent() && azure.agent_version.absent())) return;
  if (!azure.agent_version)
    return verdict.unknown(why_missing(azure.agent_version.error(), "the agent's version"));
  verdict.applies();
  static const Version needed = *Version::parse("2.4.0.2");
  if (std::is_gteq(azure.agent_version->order(needed))) return;
  verdict.report({.subject = "agent",
                  .observed = azure.agent_version->text(),
                  .expected = "2.4.0.2 or later (Microsoft asks that for IPoIB)",
                  .message = fmt::format("Azure's agent {} is too old to set IPoIB up.",
                                         azure.agent_version->text()),
                  .advice = "Update the agent's package, WALinuxAgent or walinuxagent."});
}

}  // namespace ibmedic
