#include "cli/command.h"

namespace ibmedic {
namespace {

int run_config(const Options& /*options*/, const SharedConfig& config) {
  return conclude(to_text(*config));
}

}  // namespace

RunCommand config_command(Flags& /*flags*/) { return run_config; }

}  // namespace ibmedic
