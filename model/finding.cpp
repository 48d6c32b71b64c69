#include "model/finding.h"

#include "base/stored.h"
#include "base/typed_time.h"

namespace ibmedic {

std::string_view name_of(Severity severity) {
  return severity == Severity::info ? "info" : name_of(status_of(severity));
}

std::string_view name_of(Status status) {
  switch (status) {
    case Status::ok: return "ok";
    case Status::warning: return "warning";
    case Status::critical: return "critical";
    case Status::unknown: return "unknown";
  }
  return {};
}

Status worse_of(Status one, Status other) {
  for (const Status status : {Status::critical, Status::warning, Status::unknown}) {
    if (one == status || other == status) return status;
  }
  return Status::ok;
}

Status status_of(Severity severity) {
  switch (severity) {
    case Severity::info: return Status::ok;
    case Severity::warning: return Status::warning;
    case Severity::critical: return Status::critical;
  }
  return Status::unknown;
}

void describe(Fields& fields, Finding& finding) {
  fields.required("check", finding.check);
  fields.required("severity", finding.severity);
  fields("subject", finding.subject);
  fields("observed", finding.observed);
  fields("expected", finding.expected);
  fields("message", finding.message);
  fields("advice", finding.advice);
  std::optional<std::string> since;
  if (finding.since) since = format_time(*finding.since);
  fields("since", since);
  // A finding is worth more than its date, so one that cannot be read is no error.
  if (since && !finding.since) finding.since = parse_formatted_time(*since);
}

const CheckResult* Assessment::result_of(std::string_view check) const {
  for (const CheckResult& result : checks) {
    if (result.check == check) return &result;
  }
  return nullptr;
}

}  // namespace ibmedic
