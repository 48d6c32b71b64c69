#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

class Fields;

enum class Severity { info, warning, critical };

constexpr std::array<Severity, 3> every(Severity /*kind*/) {
  return {Severity::info, Severity::warning, Severity::critical};
}
std::string_view name_of(Severity severity);

// The numbers are public: they are the exit codes of `check` and the values of the status metrics.
enum class Status { ok = 0, warning = 1, critical = 2, unknown = 3 };

constexpr std::array<Status, 4> every(Status /*kind*/) {
  return {Status::ok, Status::warning, Status::critical, Status::unknown};
}
std::string_view name_of(Status status);

// Critical outranks warning, which outranks unknown.
Status worse_of(Status one, Status other);
Status status_of(Severity severity);

struct Finding {
  std::string check;
  Severity severity = Severity::warning;
  std::string subject;
  std::string observed;
  std::string expected;  // with where the expectation came from
  std::string message;
  std::string advice;
  // When it began, in whole seconds. It comes from the incidents, not from the check.
  std::optional<WallTime> since;

  bool operator==(const Finding&) const = default;
};
void describe(Fields& fields, Finding& finding);

struct CheckResult {
  std::string check;
  Status status = Status::ok;
  // What the check could not see. It can be set beside findings about other subjects.
  std::string unknown_because;
  // Whether the missing evidence keeps the node from being called healthy.
  bool blinds_node = false;
  // Those that it has seen to be well, whatever it could not see of others.
  Strings sound_subjects;
};

struct Assessment {
  Status status = Status::ok;
  std::vector<CheckResult> checks;  // those that apply to this node
  std::vector<Finding> findings;    // worst first
  Strings notes;                    // for a person; none is a fault
  bool settling = false;            // a finding is info only because the node has just booted
  std::string node;                 // the host's name

  const CheckResult* result_of(std::string_view check) const;
};

}  // namespace ibmedic
