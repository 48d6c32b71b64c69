#include "healing/remedies/hook_interface.h"

#include "base/stored.h"
#include "base/words.h"
#include "host/platform.h"

namespace ibmedic {
namespace {

constexpr std::size_t variable_limit = 16384;

// The list ends with a whole word, since mlx5_10 cut short would name another device.
std::string list_of_findings(const std::vector<Finding>& findings) {
  std::string list;
  for (const Finding& finding : findings) {
    const std::string word =
        (list.empty() ? "" : " ") + finding.check + ":" + list_word(finding.subject);
    if (list.size() + word.size() > variable_limit) break;
    list += word;
  }
  return list;
}

// Gives the node's facts as environment variables, since a shell script has no JSON parser at hand.
// A fact that is not known is left unset.
Strings facts_for(const HookBrief& brief) {
  Strings variables;
  const auto set = [&](const char* name, std::string_view value) {
    if (!value.empty())
      variables.push_back("IBMEDIC_" + std::string(name) + "=" + printable(value, variable_limit));
  };
  set("FINDINGS", list_of_findings(brief.findings));
  set("BEFORE_STEPS", brief.before_steps > 0 ? std::to_string(brief.before_steps) : "");

  const Snapshot& snapshot = brief.snapshot;
  const Driver& driver = snapshot.driver.or_empty();
  std::string module = (driver.loaded ? driver.loaded : driver.installed).or_empty().module;
  for (const PciFunction& card : snapshot.pci.or_empty()) {
    const bool lacks_driver = module.empty() || module == "ib_core";
    if (lacks_driver && card.model() != nullptr) module = card.model()->module;
  }
  set("KERNEL", snapshot.system.kernel.or_empty());
  set("NEXT_KERNEL", driver.next_kernel.or_empty().release);
  set("DRIVER_MODULE", module);
  set("LOADED_VERSION", driver.loaded.or_empty().version.or_empty().text());
  set("INSTALLED_VERSION",
      installed_version(driver).value_or(driver.bundle_version.or_empty()).text());
  set("INSTALLED_FLAVOR", driver.installed ? name_of(driver.installed->flavor) : "");

  const Azure& azure = snapshot.azure.or_empty();
  set("AGENT_CONFIG", azure.agent.or_empty().path);
  set("ND_VERSION", azure.host_driver_version.or_empty().text());
  for (const Extension& extension : snapshot.extensions.or_empty()) {
    if (extension.type != (snapshot.is_windows ? windows_extension : linux_extension)) continue;
    set("EXTENSION_DIRECTORY", extension.directory);
    set("EXTENSION_VERSION", extension.version);
    set("EXTENSION_SEQUENCE", extension.sequence ? std::to_string(*extension.sequence) : "");
  }
  return variables;
}

}  // namespace

Command hook_command(const HookBrief& brief, Step step, const Strings& arguments,
                     Duration timeout) {
  const Json input = Json::object({{"version", 1},
                                   {"remedy", brief.remedy},
                                   {"attempt", brief.attempt},
                                   {"findings", stored::write(brief.findings)}});
  Strings environment = clean_environment();
  for (const Strings& more : {facts_for(brief), brief.environment})
    environment.insert(environment.end(), more.begin(), more.end());
  environment.insert(environment.end(), {"IBMEDIC_REMEDY=" + brief.remedy,
                                         "IBMEDIC_ATTEMPT=" + std::to_string(brief.attempt),
                                         "IBMEDIC_STEP=" + std::string(name_of(step))});
  return {.arguments = arguments,
          .environment = environment,
          .input = input.dump() + "\n",
          .timeout = timeout};
}

std::string result_text(const Completion& completion) {
  const auto& code = completion.exit_code;
  return code ? "exited with " + std::to_string(*code) : code.error().message;
}

Strings shipped_lines(const Completion& completion, std::string_view prefix) {
  const std::string start = "ibmedic " + std::string(prefix) + ": ";
  Strings lines;
  for (const std::string_view line : split(completion.output, '\n')) {
    if (line.starts_with(start)) lines.push_back(printable(line.substr(start.size()), 600));
  }
  return lines;
}

}  // namespace ibmedic
