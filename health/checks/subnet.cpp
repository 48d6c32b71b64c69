// What the subnet manager does for a port.
#include <fmt/core.h>

#include "health/check.h"
#include "health/checks/advice.h"

namespace ibmedic {
namespace {

// A key with bit 15 set asks for full membership; without it, either will do.
bool grants(const PartitionKey& have, unsigned wanted) {
  return have.key == wanted || have.key == (wanted | full_member_bit);
}

bool has_key(const SeenPort& seen, unsigned wanted) {
  const auto& table = seen.port.pkeys.or_empty();
  return std::any_of(table.begin(), table.end(),
                     [&](const PartitionKey& have) { return grants(have, wanted); });
}

// P_Keys are nearly always written in hexadecimal, and YAML reads one without its 0x as decimal.
std::string question_about(const SeenPort& seen, unsigned wanted) {
  const std::uint64_t meant = parse_hex(std::to_string(wanted)).value_or(0);
  if (meant == wanted || meant > 0xffff) return {};
  const auto key = static_cast<unsigned>(meant);
  const bool has_it = has_key(seen, key);
  if (!has_it && (key & full_member_bit) == 0) return {};
  return fmt::format("{} is {} in decimal: was {} meant{}? If so, write it with its 0x. ",
                     pkey_text(wanted), wanted, pkey_text(key),
                     has_it ? ", which the port has" : "");
}

// Where nothing was ever seen past the port, only its state can have given a finding.
bool is_judged_by_state_alone(const SeenPort& seen) {
  return seen.fabric == nullptr ||
         (!seen.fabric->peer && !seen.fabric->former_peer && seen.fabric->master_guid.empty() &&
          !seen.fabric->survey.manager_up().has_value());
}

// A port stays ACTIVE after its manager has died, so only the survey can show that.
void judge_master(const SeenPort& seen, Verdict& verdict) {
  const Survey& survey = seen.fabric->survey;
  const auto up = survey.manager_up();
  if (!up) return verdict.unknown(fmt::format("past {}: {}", seen.subject, survey.reason));
  if (*up) return verdict.sound(seen.subject);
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

void judge_keys_of(const SeenPort& seen, Verdict& verdict) {
  const auto& [expected, source] = seen.expected_pkeys();
  verdict.applies();
  const auto& table = seen.port.pkeys;
  if (!table) return verdict.blind(why_missing(table.error(), "the P_Keys of " + seen.subject));
  Strings lacking;
  std::string questions;
  for (const unsigned wanted : expected) {
    if (has_key(seen, wanted)) continue;
    lacking.push_back(pkey_text(wanted) +
                      (has_key(seen, wanted & ~full_member_bit) ? " as a full member" : ""));
    questions += question_about(seen, wanted);
  }
  if (lacking.empty()) return verdict.sound(seen.subject);
  Strings present;
  for (const PartitionKey& have : *table) present.push_back(pkey_text(have.key));
  verdict.report(
      {.subject = seen.subject,
       .observed = present.empty() ? "no P_Key" : join(present, ", "),
       .expected = fmt::format("{} ({})", join(lacking, ", "), source),
       .message = fmt::format("{} is not in the partition {}.", seen.link(), join(lacking, ", ")),
       .advice = fmt::format("{}{} the port{} to the partition in the subnet manager's config.",
                             questions, questions.empty() ? "Add" : "If not, add",
                             seen.port.guid ? " " + *seen.port.guid : ""),
       .comes_with_boot = true});
}

// A pool that has no port at all is named among the notes on ports.
void note_unused_keys(const Node& node, const Pool& pool, Verdict& verdict) {
  bool has_ports = false;
  for (const auto* ports : {&node.ports, &node.other_ports}) {
    for (const SeenPort& seen : *ports) {
      if (&seen.pool != &pool) continue;
      if (ports == &node.ports && !seen.port.link_layer.is(ethernet_layer)) return;
      has_ports = true;
    }
  }
  if (has_ports || node.pools.size() == 1) {
    verdict.note(fmt::format("No InfiniBand port of this node is judged by {}{}.",
                             pool.group != nullptr ? "the " : "", pool.pkeys.source));
  }
}

}  // namespace

void judge_no_subnet_manager(const Node& node, Verdict& verdict) {
  for (const SeenPort& seen : node.ports) {
    if (!seen.port.link_layer.is(infiniband_layer) || !is_link_up(seen.port)) continue;
    verdict.applies();
    if (seen.port.active() && seen.fabric != nullptr) judge_master(seen, verdict);
    if (seen.port.active() && is_judged_by_state_alone(seen)) verdict.sound(seen.subject);
    if (seen.port.active() || seen.record.retired) continue;
    verdict.report({.subject = seen.subject,
                    .observed = fmt::format("{} with the link up", name_of(*seen.port.state)),
                    .expected = "ACTIVE (a subnet manager activates every link that is up)",
                    .message = fmt::format("{} has a link, but no subnet manager has activated it.",
                                           seen.link()),
                    .advice = advice_for_inactive(node, seen),
                    .comes_with_boot = true});
  }
}

void judge_pkey_missing(const Node& node, Verdict& verdict) {
  for (const Pool& pool : node.pools) {
    if (pool.pkeys.value.empty()) continue;
    if (!node.snapshot.devices)
      return verdict.blind(why_missing(node.snapshot.devices.error(), "the devices"));
    note_unused_keys(node, pool, verdict);
  }
  for (const SeenPort& seen : node.ports) {
    if (!seen.expected_pkeys().value.empty() && seen.port.active() &&
        seen.port.link_layer.is(infiniband_layer))
      judge_keys_of(seen, verdict);
  }
}

}  // namespace ibmedic
