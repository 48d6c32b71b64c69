#include "fuzz/targets.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "host/log.h"

namespace ibmedic::fuzz {

Target find_target(std::string_view name) {
  constexpr std::pair<std::string_view, Target> targets[] = {
      {"values", values},     {"host_files", host_files},
      {"node", node},         {"capture", capture},
      {"mad", mad},           {"cables", cables},
      {"config", config},     {"documents", documents},
      {"timeline", timeline}, {"requests", requests},
      {"cluster", cluster},   {"config_space", config_space}};
  log::configure(log::Level::error, log::Format::logfmt);
  for (const auto& [known, target] : targets) {
    if (known == name) return target;
  }
  std::fputs("no such target; tests/fuzz/targets.h lists them\n", stderr);
  std::exit(2);
}

}  // namespace ibmedic::fuzz
