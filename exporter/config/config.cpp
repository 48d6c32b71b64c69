#include "exporter/config/sections.h"

namespace ibmedic {
namespace {

Setting collectors_section(CollectorSettings& collectors) {
  return section(
      "collectors",
      {
          section(
              "driver",
              {setting(
                  "module", collectors.driver_module, plain_name(),
                  "The module that carries the driver's version. By default the first present of "
                  "`hv_network_direct`, `mlx5_core`, `mlx4_core` and the other RDMA drivers.")}),
          section("extension",
                  {setting("names", collectors.further_extensions, list_of(plain_name()),
                           "Further Azure extensions to report, by type or as `Publisher.Type`.")}),
      },
      "collector");
}

Setting whole(Config& config) {
  return section("", {expect_section(config.health.expect), checks_section(config.health),
                      collectors_section(config.collectors), healing_section(config.healing)});
}

void list_keys(const Settings& settings, const std::string& prefix, std::vector<ConfigKey>& keys) {
  for (const Setting& setting : settings) {
    if (!setting.help.empty()) {
      const Yaml value = setting.write();
      const bool unset = value.kind != Yaml::Kind::scalar && value.children.empty();
      keys.push_back({prefix + setting.key, setting.type,
                      unset ? "" : std::string(trim(to_text(value))), setting.help});
    }
    list_keys(setting.children, prefix + setting.key + (setting.type.empty() ? "." : "[]."), keys);
  }
}

}  // namespace

Result<Config> parse_config(std::string_view bytes, const std::string& file) {
  Config config;
  const Outcome outcome = parse_yaml(bytes).then(
      [&](const Yaml& document) { return whole(config).read(document, ""); });
  if (!outcome) return invalid(file + ":" + outcome.error().message);
  return config;
}

std::string to_text(Config config) { return to_text(whole(config).write()); }

std::vector<ConfigKey> config_keys() {
  Config defaults;
  std::vector<ConfigKey> keys;
  list_keys(whole(defaults).children, "", keys);
  return keys;
}

}  // namespace ibmedic
