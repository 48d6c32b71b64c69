#include "exporter/options.h"

#include <regex>

#include "host/own_files.h"

namespace ibmedic {
namespace {

Outcome set_device_filter(const Options& options, CollectorSettings& settings) {
  const bool include = !options.device_include.empty();
  const std::string& pattern = include ? options.device_include : options.device_exclude;
  if (pattern.empty()) return done;
  try {
    settings.device_filter = [include, expression = std::regex(pattern)](const std::string& name) {
      return std::regex_search(name, expression) == include;
    };
    return done;
  } catch (const std::regex_error& error) {
    return invalid("the device filter " + quote(pattern) +
                   " is not a regular expression: " + error.what());
  }
}

}  // namespace

Result<std::shared_ptr<const Config>> load_config(const Options& options) {
  const std::string file =
      options.config_file.empty() ? std::string(default_config_file) : options.config_file;
  auto text = read_own_file(file, config_limit);
  if (text.absent() && options.config_file.empty()) text = std::string();
  auto config = text.then([&](const std::string& bytes) { return parse_config(bytes, file); });
  if (!config) return config.error();

  if (const Outcome set = set_device_filter(options, config->collectors); !set) return set.error();
  config->collectors.disabled = options.disabled_collectors;
  config->collectors.slow_period = std::min<Duration>(options.interval, 30s);
  if (options.healing_mode) config->healing.mode = *options.healing_mode;
  return std::make_shared<const Config>(std::move(*config));
}

}  // namespace ibmedic
