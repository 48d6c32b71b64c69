#include "agent/text/verdict_text.h"

#include <fmt/core.h>

#include <cctype>

#include "base/typed_time.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// A verdict can come from another process, so its control characters must not reach the terminal.
std::string shown(std::string_view text) { return printable(text, 2048); }

std::string in_capitals(std::string_view word) {
  std::string capitals(word);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  return capitals;
}

// "2026-03-01 03:12:07 UTC"
std::string readable_since(WallTime time) {
  return format_local_time(time, [](WallTime /*time*/) { return ZoneOffset(); }) + " UTC";
}

}  // namespace

Palette Palette::for_output() {
  return Palette(output_is_terminal() && environment_variable("NO_COLOR").or_empty().empty() &&
                 !environment_variable("TERM").is("dumb"));
}

std::string Palette::paint(std::string_view code, std::string_view text) const {
  return enabled_ ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
}

std::string Palette::of(Status status, std::string_view text) const {
  switch (status) {
    case Status::ok: return paint("32", text);
    case Status::warning: return paint("1;33", text);
    case Status::critical: return paint("1;31", text);
    case Status::unknown: return paint("1;35", text);
  }
  return {};
}

std::string headline(const Assessment& assessment, const Palette& palette) {
  const std::string word =
      palette.of(assessment.status, in_capitals(name_of(assessment.status))) + ": ";
  const auto& findings = assessment.findings;
  const auto faults = std::count_if(findings.begin(), findings.end(), [](const Finding& finding) {
    return finding.severity != Severity::info;
  });
  if (faults > 0) {
    return word + shown(findings[0].check + ": " + findings[0].message) +
           (faults > 1 ? fmt::format(" (and {} more)", faults - 1) : "");
  }
  std::size_t passed = 0;
  for (const CheckResult& result : assessment.checks) {
    if (result.blinds_node) return word + shown(result.check + ": " + result.unknown_because);
    passed += result.status == Status::ok ? 1 : 0;
  }
  if (assessment.settling) return word + "the node has only just booted, and is not ready yet";
  if (assessment.checks.empty()) return word + "there is nothing to judge";
  const std::size_t open = assessment.checks.size() - passed;
  return word + count_of(passed, "check") + " passed" +
         (open > 0 ? fmt::format(", {} without evidence", open) : "");
}

std::string details(const Assessment& assessment, const Palette& palette, bool every_gap) {
  std::string text;
  for (const Finding& finding : assessment.findings) {
    const std::string severity = fmt::format("{:8}", name_of(finding.severity));
    text += fmt::format("\n{}  {}  {}\n",
                        finding.severity == Severity::info
                            ? palette.faint(severity)
                            : palette.of(status_of(finding.severity), severity),
                        palette.bold(shown(finding.check)), shown(finding.message));
    const auto add = [&](std::string_view label, std::string_view value) {
      text += fmt::format("          {}  {}\n", palette.faint(label), shown(value));
    };
    if (finding.since) add("since   ", readable_since(*finding.since));
    add("observed", finding.observed);
    add("expected", finding.expected);
    add("next    ", finding.advice);
  }
  std::string rest;
  for (const CheckResult& result : assessment.checks) {
    if (result.unknown_because.empty() || (!result.blinds_node && !every_gap)) continue;
    rest += fmt::format(
        "{}  {}  {}\n",
        result.blinds_node ? palette.of(Status::unknown, "unknown ") : palette.faint("unknown "),
        palette.bold(shown(result.check)), shown(result.unknown_because));
  }
  for (const std::string& note : assessment.notes)
    rest += fmt::format("{}  {}\n", palette.faint("note    "), shown(note));
  return rest.empty() ? text : text + "\n" + rest;
}

}  // namespace ibmedic
