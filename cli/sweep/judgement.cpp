#include "cli/sweep/judgement.h"

#include <fmt/core.h>

namespace ibmedic::sweep {

CheckResult* Judgement::result_of(const std::string& check) {
  const auto settings = standards.health.checks.find(check);
  if (settings != standards.health.checks.end() && !settings->second.enabled) return nullptr;
  for (CheckResult& result : assessment_.checks) {
    if (result.check == check) return &result;
  }
  return &assessment_.checks.emplace_back(CheckResult{check});
}

void Judgement::applies(const std::string& check) { result_of(check); }

void Judgement::report(Finding finding) {
  CheckResult* result = result_of(finding.check);
  if (result == nullptr) return;
  const auto settings = standards.health.checks.find(finding.check);
  if (settings != standards.health.checks.end())
    finding.severity = std::min(finding.severity, settings->second.severity);
  result->status = worse_of(result->status, status_of(finding.severity));
  assessment_.findings.push_back(std::move(finding));
}

void Judgement::unknown(const std::string& check, const std::string& reason) {
  CheckResult* result = result_of(check);
  if (result == nullptr || result->blinds_node) return;
  result->status = worse_of(result->status, Status::unknown);
  result->unknown_because = reason;
  result->blinds_node = true;
}

Assessment Judgement::conclude() {
  std::stable_sort(
      assessment_.findings.begin(), assessment_.findings.end(),
      [](const Finding& one, const Finding& other) { return one.severity > other.severity; });
  for (const CheckResult& result : assessment_.checks)
    assessment_.status = worse_of(assessment_.status, result.status);
  return std::move(assessment_);
}

std::string some_of(const Strings& items, std::size_t most) {
  if (items.size() <= most) return join(items, ", ");
  const Strings first(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(most));
  return fmt::format("{} and {} more", join(first, ", "), items.size() - most);
}

Assessment judge_subnet(const Subnet& subnet, const Standards& standards) {
  Judgement judgement(subnet, standards);
  if (!subnet.is_complete()) {
    judgement.unknown(check_id::sweep,
                      subnet.walk_gap.empty()
                          ? "the deadline ended before all that was found had been read"
                          : subnet.walk_gap + ", so a part of the subnet may be left out");
  }
  if (standards.plan != nullptr) judge_wiring(judgement);
  judge_rails(judgement);
  judge_silence(judgement);
  judge_identities(judgement);
  judge_managers(judgement);
  judge_rates(judgement);
  judge_errors(judgement);
  if (standards.judges_bit_errors) judge_bit_errors(judgement);
  return judgement.conclude();
}

}  // namespace ibmedic::sweep
