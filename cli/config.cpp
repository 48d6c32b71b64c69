#include "agent/config/json_schema.h"
#include "cli/command.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

int run_config(const std::string& format, const Config& config) {
  const int exit_code = conclude(format == "json" ? to_json_text(config) : to_text(config));
  // The warnings come last, since on a terminal the long config would push them out of sight.
  for (const std::string& warning : config.warnings)
    print_error("ibmedic: warning: " + printable(warning, attribute_limit) + "\n");
  return exit_code;
}

int run_config_schema(const Options& /*options*/, const SharedConfig& /*config*/) {
  return conclude(config_schema().dump(2) + "\n");
}

}  // namespace

RunCommand config_command(Flags& flags) {
  const auto format = std::make_shared<std::string>();
  flags.add_format(*format, {"yaml", "json"});
  return [format](const Options& /*options*/, const SharedConfig& config) {
    return run_config(*format, *config);
  };
}

RunCommand config_schema_command(Flags& /*flags*/) { return run_config_schema; }

}  // namespace ibmedic
