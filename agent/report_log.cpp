#include "agent/report_log.h"

#include "healing/pass.h"
#include "host/log.h"

namespace ibmedic {
namespace {

constexpr std::size_t problems_remembered = 8192;
constexpr int lines_per_collector = 10;

// A finding that is not there just now has not ended while it cannot be seen, or comes and goes.
bool may_still_hold(const Report& report, const std::string& check, const std::string& subject) {
  if (!report.incidents) return false;
  const auto found = report.incidents->subjects.find(subject);
  if (found == report.incidents->subjects.end()) return false;
  const Trouble* trouble = found->second.trouble_with(check);
  return found->second.spells.contains(check) ||
         (trouble != nullptr && trouble->is_recurring(moment_of(report.snapshot)));
}

}  // namespace

void ReportLog::log_problems(const Snapshot& snapshot) {
  if (problems_.size() > problems_remembered) problems_.clear();
  for (const CollectorRun& run : snapshot.collectors) {
    const std::string collector(run.name);
    int lines = 0;
    for (const Error& problem : run.problems) {
      if (!problems_.insert(stable_hash(problem.message)).second) continue;
      const bool is_remark = problem.cause == Cause::absent;
      const auto level = is_remark ? log::Level::info : log::Level::warn;
      log::write(++lines > lines_per_collector ? log::Level::debug : level, problem.message,
                 {{"collector", collector}});
    }
    if (lines > lines_per_collector) {
      log::warn("more problems are shown at debug level",
                {{"collector", collector}, {"count", std::to_string(lines - lines_per_collector)}});
    }
  }
}

void ReportLog::log_findings(const Report& report) {
  auto before = std::exchange(findings_, {});
  for (const Finding& finding : report.assessment.findings) {
    const auto [entry, is_first] =
        findings_.emplace(std::pair(finding.check, finding.subject), finding.severity);
    const auto known = before.extract(entry->first);
    if (!is_first || (known && known.mapped() == finding.severity)) continue;
    if (report.has_logged(finding.check, finding.subject)) continue;
    log::write(finding.severity == Severity::info ? log::Level::info : log::Level::warn,
               finding.message,
               {{"check", finding.check},
                {"severity", std::string(name_of(finding.severity))},
                {"subject", finding.subject}});
  }
  for (const auto& [key, severity] : before) {
    const auto& [check, subject] = key;
    if (report.has_logged(check, subject)) continue;
    if (may_still_hold(report, check, subject)) {
      findings_.emplace(key, severity);
    } else {
      log::info("a finding has ended", {{"check", check}, {"subject", subject}});
    }
  }
}

void ReportLog::log_notes(const Report& report) {
  for (const std::string& note : report.assessment.notes) {
    if (contains(notes_, note)) continue;
    log::write(contains(report.config->warnings, note) ? log::Level::warn : log::Level::info, note);
  }
  notes_ = report.assessment.notes;
}

void ReportLog::log_blocks(const HealingState& healing) {
  const auto before = std::exchange(blocks_, {});
  for (const Plan& plan : healing.plans) {
    for (const Block& block : plan.blocks) {
      const auto entry = blocks_.emplace(plan.remedy.name, name_of(block.reason)).first;
      if (before.contains(*entry) || block.reason == Gate::running) continue;
      log::warn(
          "healing is blocked",
          {{"remedy", plan.remedy.name}, {"reason", entry->second}, {"detail", block.detail}});
    }
  }
}

}  // namespace ibmedic
