#include <fmt/core.h>

#include "health/check.h"

namespace ibmedic {

HealthSettings::HealthSettings() {
  for (const Check& check : all_checks()) checks[std::string(check.id)].severity = check.severity;
}

void Verdict::report(Report finding) {
  applies();
  reports_.push_back(std::move(finding));
}

void Verdict::unknown(std::string_view reason) {
  applies();
  if (unknown_because_.empty()) unknown_because_ = reason;
}

void Verdict::blind(std::string_view reason) {
  if (!std::exchange(blind_, true)) unknown_because_.clear();
  unknown(reason);
}

void Verdict::add_to(Assessment& assessment, std::string_view check, Severity severity) const {
  if (!applies_) return;
  constexpr std::size_t text_limit = 1024;
  CheckResult result{.check = std::string(check),
                     .status = unknown_because_.empty() ? Status::ok : Status::unknown,
                     .unknown_because = printable(unknown_because_, text_limit),
                     .blinds_node = blind_};
  if (blind_) assessment.status = worse_of(assessment.status, Status::unknown);
  for (const Report& report : reports_) {
    const Finding& finding = assessment.findings.emplace_back(
        Finding{.check = result.check,
                .severity = report.only_info ? Severity::info : severity,
                .subject = printable(report.subject),
                .observed = printable(report.observed, text_limit),
                .expected = printable(report.expected, text_limit),
                .message = printable(report.message, text_limit),
                .advice = printable(report.advice, text_limit)});
    result.status = worse_of(result.status, status_of(finding.severity));
    assessment.status = worse_of(assessment.status, status_of(finding.severity));
  }
  assessment.checks.push_back(std::move(result));
}

std::string why_missing(const Error& error, std::string_view what) {
  if (error.message.empty()) return fmt::format("{} was not read", what);
  return fmt::format("{} cannot be read: {}", what, error.message);
}

Strings check_ids() {
  Strings ids;
  for (const Check& check : all_checks()) ids.emplace_back(check.id);
  return ids;
}

Assessment assess(const Snapshot& snapshot, const HealthSettings& settings) {
  const Node node{snapshot, settings.expect};
  Assessment assessment;
  for (const Check& check : all_checks()) {
    const CheckSettings& own = settings.checks.find(check.id)->second;
    if (!own.enabled) continue;
    Verdict verdict;
    check.judge(node, verdict);
    verdict.add_to(assessment, check.id, own.severity);
  }
  std::stable_sort(
      assessment.findings.begin(), assessment.findings.end(),
      [](const Finding& one, const Finding& other) { return one.severity > other.severity; });
  return assessment;
}

}  // namespace ibmedic
