#include "health/acceptance/acceptance.h"

#include <fmt/core.h>

#include "health/acceptance/unseen.h"
#include "health/acceptance/whole_counts.h"

namespace ibmedic {
namespace acceptance {
namespace {

constexpr std::size_t reason_limit = 2000;
constexpr Duration longer_than_any_boot = 24h * 365 * 100;

CheckResult& result_in(Assessment& assessment, std::string_view check) {
  for (CheckResult& result : assessment.checks) {
    if (result.check == check) return result;
  }
  return assessment.checks.emplace_back(CheckResult{std::string(check)});
}

// One fault is told once. The stricter finding replaces the usual one only if it is more severe.
void merge_finding(Assessment& assessment, const Finding& finding) {
  result_in(assessment, finding.check);
  for (Finding& known : assessment.findings) {
    if (known.check != finding.check || known.subject != finding.subject) continue;
    if (finding.severity > known.severity) known = finding;
    return;
  }
  assessment.findings.push_back(finding);
}

void add_whole_counts(Node& node, Assessment& assessment) {
  std::vector<Finding> earlier = assessment.findings;
  node.findings = &earlier;
  const Verdict::Limit limit = [&](const std::string& on) { return node.most_severe_on(on); };
  for (const auto& [key, judge] : stricter_checks()) {
    node.check = &traits_of(name_of(key));
    const CheckSettings& own = node.settings.checks.find(node.check->id)->second;
    if (!own.enabled) continue;
    Verdict verdict;
    judge(node, verdict);
    Assessment found;
    for (Finding& finding : verdict.add_to(found, node.check->id, own.severity, false, limit))
      earlier.push_back(std::move(finding));
    for (const Finding& finding : found.findings) merge_finding(assessment, finding);
    assessment.notes.insert(assessment.notes.end(), found.notes.begin(), found.notes.end());
  }
  node.findings = nullptr;
}

void add_unseen(const Node& node, const Strings& may_be_unseen, Assessment& assessment) {
  const auto unseen = find_unseen(node, assessment);
  for (CheckResult& result : assessment.checks) {
    if (traits_of(result.check).id == result.check) result.unknown_because.clear();
  }
  for (const auto& [check, reason] : unseen) {
    const std::string_view id = name_of(check);
    if (!node.settings.checks.find(id)->second.enabled) continue;
    CheckResult& result = result_in(assessment, id);
    result.unknown_because = printable(reason, reason_limit);
    // What blinds the usual verdict is never waived, so a node passes here only if it passes there.
    result.blinds_node |= !contains(may_be_unseen, id);
  }
  if (assessment.settling) {
    assessment.checks.push_back({"boot_grace", Status::unknown,
                                 "The node has only just booted, and its faults may yet clear. To "
                                 "see whether they do, add --wait.",
                                 true});
  }
}

void add_caveats(const Node& node, Assessment& assessment) {
  Strings disabled;
  for (const auto& [id, own] : node.settings.checks) {
    if (!own.enabled) disabled.push_back(id);
  }
  if (!disabled.empty())
    assessment.notes.push_back("The config switches off " + join(disabled, ", ") + ".");
  if (!node.expects_ports()) {
    assessment.notes.emplace_back(
        "Nothing says how many ports this node should have, so a card that was never fitted would "
        "pass. `ibmedic baseline` on a good node prints such a config.");
  }
  if (const auto& uptime = node.snapshot.system.uptime) {
    assessment.notes.push_back(
        fmt::format("Judged for acceptance, with all that was counted in the {} since boot.",
                    format_roughly(*uptime)));
  }
}

void sum_up(Assessment& assessment) {
  std::stable_sort(
      assessment.findings.begin(), assessment.findings.end(),
      [](const Finding& one, const Finding& other) { return one.severity > other.severity; });
  assessment.status = Status::ok;
  for (CheckResult& result : assessment.checks) {
    result.status = result.unknown_because.empty() ? Status::ok : Status::unknown;
    if (result.blinds_node) assessment.status = worse_of(assessment.status, Status::unknown);
  }
  for (const Finding& finding : assessment.findings) {
    Status& of_check = result_in(assessment, finding.check).status;
    of_check = worse_of(of_check, status_of(finding.severity));
    assessment.status = worse_of(assessment.status, status_of(finding.severity));
  }
}

}  // namespace
}  // namespace acceptance

Assessment assess_for_acceptance(Assessment usual, const Snapshot& snapshot, const History& history,
                                 const HealthSettings& settings, const Strings& may_be_unseen) {
  // Nothing since the boot is too old to count, and `ack` does not hide what the kernel logged.
  HealthSettings since_boot = settings;
  since_boot.thresholds.fault_window = acceptance::longer_than_any_boot;
  since_boot.thresholds.kernel_warning_window = acceptance::longer_than_any_boot;
  History unacknowledged = history;
  for (auto& [address, card] : unacknowledged.cards) card.log_accepted_until.reset();

  Node node(snapshot, unacknowledged, since_boot, {});
  acceptance::add_whole_counts(node, usual);
  acceptance::add_unseen(node, may_be_unseen, usual);
  acceptance::add_caveats(node, usual);
  acceptance::sum_up(usual);
  return usual;
}

}  // namespace ibmedic
