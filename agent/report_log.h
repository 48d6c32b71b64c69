#pragma once

#include <map>
#include <set>
#include <string>

#include "agent/report.h"

namespace ibmedic {

// Logs what is new in each report, so that a lasting fault is one line and not one for each scrape.
class ReportLog {
 public:
  void log_problems(const Snapshot& snapshot);
  void log_findings(const Report& report);
  void log_notes(const Report& report);
  void log_blocks(const HealingState& healing);

 private:
  std::set<std::uint32_t> problems_;
  Strings notes_;
  std::map<std::pair<std::string, std::string>, Severity> findings_;
  std::set<std::pair<std::string, std::string>> blocks_;
};

}  // namespace ibmedic
