#include "model/finding.h"

#include "base/stored.h"

namespace ibmedic {
namespace {

// Reads what format_time() writes. A finding is worth more than its date, so other text is no
// error.
std::optional<WallTime> parse_since(std::string_view text) {
  if (text.size() != format_time({}).size()) return std::nullopt;
  const auto number = [&](std::size_t start, std::size_t length = 2) {
    return static_cast<unsigned>(parse_decimal(text.substr(start, length)).value_or(0));
  };
  const auto date = std::chrono::year(static_cast<int>(number(0, 4))) /
                    std::chrono::month(number(5)) / std::chrono::day(number(8));
  if (!date.ok()) return std::nullopt;
  const WallTime time =
      std::chrono::sys_days(date) + 1h * number(11) + 1min * number(14) + 1s * number(17);
  return format_time(time) == text ? std::optional(time) : std::nullopt;
}

}  // namespace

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
  if (since && !finding.since) finding.since = parse_since(*since);
}

const CheckResult* Assessment::result_of(std::string_view check) const {
  for (const CheckResult& result : checks) {
    if (result.check == check) return &result;
  }
  return nullptr;
}

}  // namespace ibmedic
