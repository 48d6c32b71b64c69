#include "cli/command.h"

namespace ibmedic {

RunCommand events_command(Flags& /*flags*/) {
  return [](const Options& /*options*/, const SharedConfig& /*config*/) { return 3; };
}

}  // namespace ibmedic
