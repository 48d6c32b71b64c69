#pragma once

#include <string>

#include "health/history.h"
#include "health/incidents.h"
#include "health/timeline/stored_timeline.h"
#include "host/recording.h"

namespace ibmedic {

// All that a diagnosis rests on. It is data alone: it names no command, and no file to write.
struct Capture {
  static constexpr int format_version = 1;
  static constexpr std::size_t size_limit = 64 * mebibyte;

  std::string program_version;
  Recording recording;
  std::string node;
  History history;
  Incidents incidents;
  std::optional<Timeline> timeline;
  bool repair_awaits_reboot = false;

  // How the node was read and judged.
  std::string config;  // without `healing`
  Duration timeout{};
  Strings disabled_collectors;
  std::string device_include;
  std::string device_exclude;
};

// Gzipped JSON.
Result<std::string> pack(const Capture& capture);
Result<Capture> load_capture(const std::string& path);

}  // namespace ibmedic
