#include "cluster/node_condition.h"

#include <set>

#include "cluster/repair_limits.h"
#include "health/checks/list.h"
#include "host/host.h"
#include "host/state_file.h"

namespace ibmedic {

void describe(Fields& fields, ConditionHistory::Link& link) {
  fields("faults", link.faults);
  fields("is_faulty", link.is_faulty);
  fields("is_held", link.is_held);
  fields("acknowledgements", link.acknowledgements);
}

void describe(Fields& fields, ConditionHistory& memory) {
  fields("first_seen", memory.first_seen);
  fields("links", memory.links);
}

namespace {

constexpr Duration relapse_window = 24h;

// Returns the links that are held.
Strings follow_links(const ClusterSettings& settings, const NodeView& node,
                     const std::vector<Finding>& lasting, ConditionHistory& memory) {
  std::set<std::string> faulty;
  for (const Finding& finding : lasting) {
    if (finding.severity == Severity::critical && traits_of(finding.check).is_about_link)
      faulty.insert(finding.subject);
  }
  const auto acknowledged = [&](const std::string& subject) {
    return node.acknowledgements.contains(subject) ? node.acknowledgements.at(subject) : 0;
  };
  for (const std::string& subject : faulty)
    memory.links.try_emplace(subject,
                             ConditionHistory::Link{.acknowledgements = acknowledged(subject)});

  Strings held;
  for (auto& [subject, link] : memory.links) {
    if (link.acknowledgements != acknowledged(subject))
      link = {.acknowledgements = acknowledged(subject)};
    if (!std::exchange(link.is_faulty, faulty.contains(subject)) && link.is_faulty)
      link.faults.push_back(node.now.time.wall);
    std::erase_if(link.faults,
                  [&](WallTime time) { return node.now.time.wall - time > relapse_window; });
    link.is_held |= std::ssize(link.faults) >= settings.relapses;
    if (link.is_held) held.push_back(subject);
  }
  std::erase_if(memory.links, [](const auto& entry) {
    return entry.second.faults.empty() && !entry.second.is_held && !entry.second.is_faulty;
  });
  return held;
}

}  // namespace

std::optional<NodeCondition> advance_condition(const ClusterSettings& settings,
                                               const NodeView& node, ConditionHistory& memory) {
  // A repair takes the links down, and has its own way to keep jobs off.
  if (node.is_being_repaired) return std::nullopt;
  const auto before = std::exchange(memory.first_seen, {});
  bool is_early = false;
  const auto has_lasted = [&](const std::string& key) {
    const Moment& since = memory.first_seen[key] = before.contains(key) ? before.at(key) : node.now;
    const bool lasted = !node.now.is_in_boot_of(since) || elapsed(since, node.now) >= settings.hold;
    is_early |= !lasted;
    return lasted;
  };
  std::vector<Finding> lasting;
  for (const Finding& finding : node.assessment.findings) {
    if (finding.severity != Severity::info && has_lasted(finding.check + " " + finding.subject))
      lasting.push_back(finding);
  }
  const auto& checks = node.assessment.checks;
  const bool is_blind =
      node.assessment.settling ||
      std::any_of(checks.begin(), checks.end(), std::mem_fn(&CheckResult::blinds_node));
  if (is_blind) has_lasted("blind");

  NodeCondition condition{is_blind ? Status::unknown : Status::ok};
  Strings parts;
  for (const std::string& subject : follow_links(settings, node, lasting, memory)) {
    condition = {Status::critical, "link_relapsed"};
    parts.push_back(subject + " keeps failing, and is held until `ibmedic ack " + subject + "`");
  }
  for (const Finding& finding : lasting) {
    condition.status = worse_of(condition.status, status_of(finding.severity));
    if (condition.check.empty()) condition.check = finding.check;
    parts.push_back(finding.check + " " + finding.subject);
  }
  if (is_early && condition.status != Status::critical) return std::nullopt;
  condition.summary = !parts.empty() ? some_of(parts)
                      : is_blind     ? "the node cannot be judged"
                                     : "no finding";
  if (!settings.keep_jobs_off || !is_blind || condition.status == Status::critical)
    condition.keeps_jobs_off = settings.keep_jobs_off && condition.status == Status::critical;
  return condition;
}

std::optional<NodeCondition> follow_condition(const ClusterSettings& settings, const NodeView& node,
                                              ConditionHistory& memory) {
  StateFile<ConditionHistory> file(settings.state_directory + "/standing.json",
                                   {.size_limit = mebibyte});
  const auto lock = lock_file(settings.state_directory + "/standing.lock", 1s);
  const auto loaded = file.load();
  if (loaded && lock) memory = *loaded;
  const std::string before = stored::write(memory).dump();
  auto condition = advance_condition(settings, node, memory);
  const bool is_from_newer_release = !loaded && loaded.error().cause == Cause::failed;
  // A file that cannot be replaced is removed, or each load would undo what was learned since.
  if (stored::write(memory).dump() != before && !file.save(memory) && !is_from_newer_release)
    file.remove();
  return condition;
}

}  // namespace ibmedic
