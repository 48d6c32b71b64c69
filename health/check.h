#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "health/expectations.h"
#include "model/finding.h"
#include "model/snapshot.h"

namespace ibmedic {

struct CheckSettings {
  bool enabled = true;
  Severity severity = Severity::warning;
};

struct HealthSettings {
  HealthSettings();

  Expectations expect;
  std::map<std::string, CheckSettings, std::less<>> checks;  // has every check
};

// What a check may look at.
struct Node {
  const Snapshot& snapshot;
  const Expectations& expect;
};

// What a check says. One that says nothing does not apply to this node.
class Verdict {
 public:
  struct Report {
    std::string subject;
    std::string observed;
    std::string expected;
    std::string message;
    std::string advice;
    bool only_info = false;
  };

  void applies() { applies_ = true; }
  void report(Report finding);
  // The check lacks some of its evidence.
  void unknown(std::string_view reason);
  // As unknown(), for evidence without which the node cannot be called healthy.
  void blind(std::string_view reason);

  void add_to(Assessment& assessment, std::string_view check, Severity severity) const;

 private:
  bool applies_ = false;
  bool blind_ = false;
  std::string unknown_because_;
  std::vector<Report> reports_;
};

struct Check {
  std::string_view id;
  Severity severity;
  void (*judge)(const Node& node, Verdict& verdict);
  std::string_view fires_when;
};

std::span<const Check> all_checks();
Strings check_ids();

// The reason to give for a reading that a check needs and does not have.
std::string why_missing(const Error& error, std::string_view what);

Assessment assess(const Snapshot& snapshot, const HealthSettings& settings);

}  // namespace ibmedic
