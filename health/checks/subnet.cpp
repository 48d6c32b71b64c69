// What the subnet manager does for a port.
#include <fmt/core.h>

#include "health/check.h"

namespace ibmedic {
namespace {

// A key with bit 15 set asks for full membership; without it, either will do.
bool grants(const PartitionKey& have, unsigned wanted) {
  return have.key == wanted || have.key == (wanted | full_member_bit);
}

// A port stays ACTIVE after its manager has died, so only the survey can show that.
void judge_master(const SeenPort& seen, Verdict& verdict) {
  const Survey& survey = seen.fabric->survey;
  const auto up = survey.manager_up();
  if (!up) return verdict.unknown(fmt::format("past {}: {}", seen.subject, survey.reason));
  if (*up) return;
  const std::string& last = seen.fabric->master_guid;
  const std::string manager =
      fmt::format("the manager at LID {}{}", survey.own.value_or(PortStatus()).manager_lid,
                  last.empty() ? "" : " (" + last + ")");
  verdict.report(
      {.subject = seen.subject,
       .observed = manager + (survey.manager ? " is not the master"
                                             : " does not answer, while the far end does"),
       .expected = "an answer from the master (SMInfo)",
       .message = fmt::format("{} is still ACTIVE, but its subnet manager is down.", seen.link()),
       .advice = "Running jobs go on, but new connections can fail and no link can come up. Start "
                 "or restart the subnet manager; this node is not at fault."});
}

}  // namespace

void judge_no_subnet_manager(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!seen.port.link_layer.is(infiniband_layer) || !is_link_up(seen.port)) continue;
    verdict.applies();
    if (seen.port.active() && seen.fabric != nullptr) judge_master(seen, verdict);
    if (seen.port.active() || seen.record.retired) continue;
    verdict.report(
        {.subject = seen.subject,
         .observed = fmt::format("{} with the link up", name_of(*seen.port.state)),
         .expected = "ACTIVE (a subnet manager activates every link that is up)",
         .message =
             fmt::format("{} has a link, but no subnet manager has activated it.", seen.link()),
         .advice = "Start OpenSM on one node of the fabric, or the manager of a switch. If one "
                   "runs, read its log.",
         .comes_with_boot = true});
  }
}

void judge_pkey_missing(const Node& node, Verdict& verdict) {
  if (node.expect.pkeys.empty()) return;
  if (!node.snapshot.devices)
    return verdict.blind(why_missing(node.snapshot.devices.error(), "the devices"));
  for (const SeenPort& seen : node.ports) {
    if (!seen.port.active() || !seen.port.link_layer.is(infiniband_layer)) continue;
    verdict.applies();
    const auto& table = seen.port.pkeys;
    if (!table) {
      verdict.blind(why_missing(table.error(), "the P_Keys of " + seen.subject));
      continue;
    }
    Strings lacking;
    for (const unsigned wanted : node.expect.pkeys) {
      const auto has = [&](unsigned key) {
        return std::any_of(table->begin(), table->end(),
                           [&](const PartitionKey& have) { return grants(have, key); });
      };
      if (!has(wanted))
        lacking.push_back(pkey_text(wanted) +
                          (has(wanted & ~full_member_bit) ? " as a full member" : ""));
    }
    if (lacking.empty()) continue;
    Strings present;
    for (const PartitionKey& have : *table) present.push_back(pkey_text(have.key));
    verdict.report(
        {.subject = seen.subject,
         .observed = present.empty() ? "no P_Key" : join(present, ", "),
         .expected = join(lacking, ", ") + " (expect.pkeys)",
         .message = fmt::format("{} is not in the partition {}.", seen.link(), join(lacking, ", ")),
         .advice = fmt::format("Add the port{} to the partition in the subnet manager's config.",
                               seen.port.guid ? " " + *seen.port.guid : ""),
         .comes_with_boot = true});
  }
}

}  // namespace ibmedic
