#include <fmt/core.h>

#include "base/stored.h"
#include "cli/local_pass.h"
#include "healing/explanation.h"

namespace ibmedic {
namespace {

constexpr std::size_t explanation_limit = 1024;

std::string gate_lines(const GateReading& reading) {
  const GateAnswer& answer = reading.answer;
  const std::string_view state = answer.state == GateState::cannot_tell ? "UNKNOWN"
                                 : answer.is_open()                     ? "open"
                                                                        : "CLOSED";
  std::string text = fmt::format("    {:7}  {:17}  {}\n", state, name_of(reading.gate),
                                 printable(answer.evidence, explanation_limit));
  if (!answer.is_open()) text += fmt::format("{:32}To do: {}\n", "", advice_for(reading));
  return text;
}

std::string remedy_lines(const HealingSettings& settings, const RemedyExplanation& explained) {
  const std::size_t closed = blocks_of(explained.gates).size();
  std::string text = fmt::format(
      "  Remedy {} runs `{}`. {}\n", explained.remedy.name,
      printable(join(settings.command_of(explained.remedy), " "), explanation_limit),
      closed == 0 ? "Every gate is open." : "It waits for " + count_of(closed, "gate") + ".");
  for (const GateReading& reading : explained.gates) text += gate_lines(reading);
  return text;
}

std::string why_no_remedy(const HealingSettings& settings, const Finding& finding) {
  if (finding.severity == Severity::info) return "A finding of the severity info starts no remedy.";
  if (settings.mode == HealingMode::off) return "No remedy runs while healing is off.";
  return "No remedy answers it. To do: add one with this check to healing.remedies.";
}

std::string explanation_text(const HealingSettings& settings,
                             const HealingExplanation& explanation) {
  std::string text = settings.mode == HealingMode::enforce
                         ? "healing.mode is enforce.\n"
                         : fmt::format(
                               "healing.mode is {}, so nothing is repaired until it is "
                               "enforce.\n",
                               name_of(settings.mode));
  if (explanation.unfinished) {
    text += fmt::format("\nAn attempt of {} from {} has not ended.\n",
                        printable(explanation.unfinished->remedy),
                        format_time(explanation.unfinished->started.time.wall));
    for (const GateReading& reading : explanation.unfinished_waits_for) text += gate_lines(reading);
  }
  if (explanation.findings.empty()) text += "The node has no finding.\n";
  for (const auto& [finding, remedies] : explanation.findings) {
    text += fmt::format("\n{} on {}: {}\n", finding.check, finding.subject, finding.message);
    if (remedies.empty()) text += "  " + why_no_remedy(settings, finding) + "\n";
    for (const RemedyExplanation& explained : remedies) text += remedy_lines(settings, explained);
  }
  return text;
}

Json gates_json(const GateReadings& gates) {
  return Json::array_of(gates, [](const GateReading& reading) {
    return Json::object({{"reason", name_of(reading.gate)},
                         {"state", name_of(reading.answer.state)},
                         {"evidence", printable(reading.answer.evidence, explanation_limit)},
                         {"advice", reading.answer.is_open() ? Json() : advice_for(reading)}});
  });
}

std::string explanation_json(const HealingSettings& settings,
                             const HealingExplanation& explanation) {
  const auto remedy_json = [&](const RemedyExplanation& explained) {
    return Json::object({{"remedy", explained.remedy.name},
                         {"command", settings.command_of(explained.remedy)},
                         {"gates", gates_json(explained.gates)}});
  };
  const auto finding_json = [&](const FindingExplanation& explained) {
    Json json = stored::write(explained.finding);
    json.set("remedies", Json::array_of(explained.remedies, remedy_json));
    return json;
  };
  Json json = Json::object({{"version", 1},
                            {"mode", name_of(settings.mode)},
                            {"findings", Json::array_of(explanation.findings, finding_json)}});
  if (explanation.unfinished) {
    json.set("unfinished", Json::object({{"remedy", explanation.unfinished->remedy},
                                         {"gates", gates_json(explanation.unfinished_waits_for)}}));
  }
  return json.dump(1) + "\n";
}

int run_heal_explain(const std::string& format, const Options& options,
                     const SharedConfig& config) {
  LocalPass pass(options, config, IncidentStore::Access::read_only);
  PassContext context = pass.context();
  context.say_routine = [](const std::string& /*line*/) {};
  const auto explanation = explain_healing(context, [&] { return pass.incidents(); });
  return conclude(format == "json" ? explanation_json(config->healing, explanation)
                                   : explanation_text(config->healing, explanation));
}

}  // namespace

RunCommand heal_explain_command(Flags& flags) {
  const auto format = std::make_shared<std::string>();
  flags.add_format(*format, {"text", "json"});
  return [format](const Options& options, const SharedConfig& config) {
    return run_heal_explain(*format, options, config);
  };
}

}  // namespace ibmedic
