#pragma once

#include <map>
#include <string>
#include <string_view>

#include "cluster/settings.h"
#include "collectors/settings.h"
#include "healing/settings.h"
#include "health/check.h"

namespace ibmedic {

constexpr std::size_t config_limit = std::size_t{1} << 20;

struct Config {
  CollectorSettings collectors;
  HealthSettings health;
  HealingSettings healing;
  ClusterSettings cluster;
  // What loads, but is likely not what was meant. Each reads like an error.
  Strings warnings;

  std::string file;
  std::map<std::string, int> lines;  // of the keys that the file has, by their full names
  bool is_blank = false;             // The file has comments at most.

  void warn(std::string warning);
  void warn(const std::string& key, std::string_view cause);
};

// An error reads "<file>:<line>: <key>: <cause>".
Result<Config> parse_config(std::string_view bytes, const std::string& file);

// Returns YAML with every default spelt out, which reads back as the same config.
std::string to_text(Config config);
std::string to_json_text(Config config);
// A capture uses this, since a remedy's command can hold a secret and no diagnosis needs it.
std::string to_text_without_healing(Config config);
// That text has the warnings as comments, so that a replay can give them too.
Strings warnings_in(std::string_view captured_config);
// Returns a config that has only the `expect` keys that are set.
std::string to_text(Expectations expect);

struct ConfigKey {
  std::string path;
  std::string type;
  std::string default_value;
  std::string help;
};
std::vector<ConfigKey> config_keys();

}  // namespace ibmedic
